"""Scratch installations for tests and benchmarks: the default set-up, or with PLUMBLINE_TEST_SETUP=team, that one."""

import atexit
import os
import shutil
import tempfile
from functools import cache

# `postgresql` is the team's set-up on one machine, with the files in the data folder.
SETUPS = {"default": (), "postgresql": ("PostgreSQL", "Redis"), "team": ("PostgreSQL", "Redis", "S3")}
SERVERS = SETUPS[os.environ.get("PLUMBLINE_TEST_SETUP") or "default"]
TEAM = bool(SERVERS)
SERVICE_VARIABLES = (
    "PLUMBLINE_DATABASE_URL",
    "PLUMBLINE_BROKER_URL",
    "PLUMBLINE_STORAGE_URL",
    "PLUMBLINE_STORAGE_SERVER_FOLDER",
)

_synced = True


@cache
def shared(name):
    """The server of that class in `servers`, started on first use. Child processes share it, but cannot kill it."""
    from tests.support import servers  # Slow to import, and the default set-up seldom needs it.

    kind, variable = getattr(servers, name), f"PLUMBLINE_TEST_{name.upper()}_PORT"
    if variable in os.environ:
        return kind(int(os.environ[variable]))
    server = kind(synced=_synced).__enter__()
    atexit.register(server.__exit__)
    os.environ[variable] = str(server.port)
    return server


def new_installation(data_dir, *, team=TEAM, on=None):
    """The variables of an empty installation. `on` gives it servers of its own, to kill."""
    variables = {"PLUMBLINE_DATA_DIR": str(data_dir), **dict.fromkeys(SERVICE_VARIABLES, "")}
    for server in on or map(shared, (SERVERS or SETUPS["team"]) if team else ()):
        variables |= server.new_share()
    return variables


def use_scratch_installation(*, synced=True):
    """For this process and its children, whatever real installation the environment named. Call it before Django."""
    global _synced
    _synced = synced
    folder = tempfile.mkdtemp(prefix="plumbline-scratch-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    os.environ.update(new_installation(folder))
