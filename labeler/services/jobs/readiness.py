"""Whether everything that the server needs answers just now."""

import logging
import threading
from collections.abc import Callable
from time import monotonic

from labeler.db import sql
from labeler.services.common import ownership
from labeler.services.jobs import jobs

logger = logging.getLogger(__name__)

CACHED_SECONDS = 1.0


def _broker() -> bool:
    from labeler.celery import app  # Slow to import.

    with app.connection_for_write() as broker:
        return bool(broker.ensure_connection(max_retries=0).default_channel)


CHECKS: dict[str, Callable[[], object]] = {
    "database": lambda: sql.run("SELECT 1"),
    "storage": lambda: [ownership.owner()],  # A list is true even if the storage is unmarked.
    "broker": _broker,
    "workers": lambda: not jobs.unattended_queues(),
}

_checking = threading.Lock()
_answer, _answered = dict.fromkeys(CHECKS, False), -CACHED_SECONDS


def check() -> dict[str, bool]:
    """Anybody may ask, so one thread at a time finds out, and the others get the last answer."""
    global _answer, _answered
    if monotonic() - _answered >= CACHED_SECONDS and _checking.acquire(blocking=False):
        try:
            _answer, _answered = {name: _passes(name) for name in CHECKS}, monotonic()
        finally:
            _checking.release()
    return _answer


def _passes(name: str) -> bool:
    try:
        return bool(CHECKS[name]())
    except Exception as error:
        logger.warning("The check of the %s failed: %s", name, error)
        return False
