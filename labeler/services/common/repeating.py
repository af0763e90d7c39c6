"""A task that a thread repeats, whatever goes wrong with one round of it."""

import logging
import threading
from collections.abc import Callable

from django.db import connection

from labeler import outages

logger = logging.getLogger(__name__)

PAUSE_AFTER_ERROR = 1.0


def repeat(task: Callable[[], object], *, every: float, title: str, delay: float = 0.0) -> threading.Event:
    """Start after `delay`, and go on until the returned event is set. A problem that lasts is logged once."""
    stop = threading.Event()

    def loop() -> None:
        pause, last_problem = delay, ""
        while not stop.wait(pause):
            try:
                task()
                pause, last_problem = every, ""
            except Exception as error:
                outage = outages.reason(error)
                if (problem := outage or repr(error)) != last_problem:
                    logger.warning("Could not %s: %s", title, error, exc_info=not outage)
                pause, last_problem = max(every, PAUSE_AFTER_ERROR), problem
                connection.close()
        connection.close()

    threading.Thread(target=loop, name=title, daemon=True).start()
    return stop
