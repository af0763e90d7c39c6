"""The Celery side of a worker: claim a job, beat, dispatch it to its handler, and finish."""

import logging
import os
import threading
from importlib import import_module
from time import monotonic, sleep

from django.db import close_old_connections

from labeler.celery import WAKE_TASK, app
from labeler.errors import Refusal
from labeler.services import attempts, jobs, verdict_log, watches
from labeler.services.attempts import Attempt, Superseded

logger = logging.getLogger(__name__)

NAME = os.environ.get("PLUMBLINE_WORKER_NAME", "unsupervised")
LOOK_INTERVAL = 0.4
BEAT_INTERVAL = 3.0
TIDY_INTERVAL = 60.0

_running: Attempt | None = None


def drain(queue: str) -> None:
    """Run the queue's jobs until none is ready."""
    global _running
    while _running := attempts.claim(queue=queue, worker=NAME):
        try:
            run(_running)
        finally:
            _running = None


def run(attempt: Attempt) -> None:
    job = attempt.job
    try:
        handler = import_module(f"mlworker.handlers.{job.kind}")
        attempt.finish(handler.run(attempt) or job.result)
    except Superseded:
        logger.info("Job %s was cancelled or taken over.", job.pk)
    except Refusal as refusal:
        attempt.fail(str(refusal))
    except Exception as error:
        logger.exception("Job %s (%s) failed.", job.pk, job.kind)
        attempt.fail(f"{type(error).__name__}: {error}")


def serve(queue: str) -> None:
    def on_wake(queue: str) -> None:
        close_old_connections()
        drain(queue)

    app.task(name=WAKE_TASK)(on_wake)
    threading.Thread(target=_keep_watch, args=[queue], daemon=True).start()
    if queue == "files":
        threading.Thread(target=watches.keep_looking, daemon=True).start()
    app.WorkController(queues=[queue], pool_cls="solo", concurrency=1, hostname=NAME).start()


def _keep_watch(queue: str) -> None:
    """Beat, requeue silent jobs, and send the wake for a job that was delayed or whose message was lost."""
    next_beat = next_tidy = 0.0
    while True:
        try:
            if monotonic() >= next_beat:
                next_beat = monotonic() + BEAT_INTERVAL
                attempts.beat(worker=NAME, queue=queue, attempt=_running)
                attempts.sweep()
            if queue == "files" and monotonic() >= next_tidy:
                next_tidy = monotonic() + TIDY_INTERVAL
                verdict_log.forget_old()
            if _running is None and jobs.ready(queue).exists():
                jobs.wake(queue)
        except Exception as error:
            logger.warning("The %s worker cannot reach the database: %s", queue, error)
            close_old_connections()
            sleep(BEAT_INTERVAL)
        sleep(LOOK_INTERVAL)
