"""A chore that a thread repeats, whatever goes wrong with one round of it."""

import logging
import threading
from collections.abc import Callable

from django.db import connection

from labeler import outages

logger = logging.getLogger(__name__)

PAUSE_AFTER_ERROR = 1.0


def repeat(chore: Callable[[], object], *, every: float, title: str) -> threading.Event:
    """Start now, and go on until the returned event is set. A trouble that lasts is logged once."""
    stop = threading.Event()

    def keep_at_it() -> None:
        pause, last_trouble = 0.0, ""
        while not stop.wait(pause):
            try:
                chore()
                pause, last_trouble = every, ""
            except Exception as error:
                outage = outages.reason(error)
                if (trouble := outage or repr(error)) != last_trouble:
                    logger.warning("Could not %s: %s", title, error, exc_info=not outage)
                pause, last_trouble = max(every, PAUSE_AFTER_ERROR), trouble
                connection.close()
        connection.close()

    threading.Thread(target=keep_at_it, name=title, daemon=True).start()
    return stop
