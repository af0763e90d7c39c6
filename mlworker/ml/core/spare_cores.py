"""Threads for long computing that must never slow a screen."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import joblib


def pool() -> ThreadPoolExecutor:
    """A thread for each core. Give them no work that holds a lock: they run only when nothing else wants to."""
    return ThreadPoolExecutor(joblib.cpu_count(), initializer=_give_way)


def _give_way() -> None:
    # A core that runs a nice thread still looks busy, so Linux would crowd the browser and the server onto another.
    if sys.platform == "linux":
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
