import subprocess
import sys

from tests.support.processes import CHECKOUT

IMPORT_ALL = """
import importlib, pkgutil, station, sys
for module in pkgutil.walk_packages(station.__path__, "station."):
    importlib.import_module(module.name)
print(*sys.modules)
"""


def test_importing_all_of_the_station_loads_neither_django_nor_torch():
    loaded = set(subprocess.check_output([sys.executable, "-c", IMPORT_ALL], cwd=CHECKOUT, text=True).split())
    assert {"station.decoder", "station.model", "station.verdicts", "station.video"} <= loaded
    assert not loaded & {"django", "torch", "celery", "labeler", "mlworker"}
