"""Settings of a simulation's processes: they read the real database and files, and write only to a scratch folder."""

from pathlib import Path

from labeler import configuration
from labeler.settings import *  # noqa: F403
from labeler.settings import DATABASES, STORAGES

DATA_DIR = Path(configuration.text("SCRATCH_DIR"))
BROKER_URL = ""
DATABASES = {
    "default": {
        "ENGINE": "labeler.db.sqlite",
        "NAME": DATA_DIR / "scratch.sqlite3",
        "CONN_MAX_AGE": None,
        "OPTIONS": {
            "transaction_mode": "IMMEDIATE",
            "timeout": 60,
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF",
        },
    },
    "real": DATABASES["default"],
}
STORAGES = {
    "default": {"BACKEND": "labeler.simulation.storage.Overlay"},
    "real": STORAGES["default"],
    "staticfiles": STORAGES["staticfiles"],
}
