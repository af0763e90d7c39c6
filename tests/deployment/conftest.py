"""`make test-deployment`: the product as it is shipped, away from the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.processes import CHECKOUT


@pytest.fixture(scope="session")
def wheel_env(tmp_path_factory):
    """Variables under which `plumbline` is the built wheel's. Its dependencies are those that the tests run on."""
    target = tmp_path_factory.mktemp("wheel")
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", target, CHECKOUT], check=True)
    subprocess.run([*pip, "install", "--no-deps", "--target", target / "site", *target.glob("*.whl")], check=True)
    programs = [str(target / "site" / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]]
    return {"PYTHONPATH": str(target / "site"), "PATH": os.pathsep.join(programs)}


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
