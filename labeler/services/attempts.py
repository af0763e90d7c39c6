"""A worker's side of a job: claim it, report on it, publish, and finish."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from time import monotonic
from typing import Any

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from labeler.job_kinds import ROUTINE_KINDS
from labeler.models.jobs import Job, Status, Worker
from labeler.services import jobs

JOB_SILENCE = timedelta(seconds=30)
MOST_STALLS = 3
REPORT_INTERVAL = 0.5
ROUTINE_JOBS_KEPT = timedelta(hours=24)


class Superseded(Exception):
    """The job was cancelled or given to another worker, so this attempt must stop."""


class Attempt:
    """One run of a job. It can write only while it is the job's current attempt."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.project = job.project
        self._reported = 0.0

    def _row(self) -> QuerySet[Job]:
        return Job.objects.filter(pk=self.job.pk, attempt=self.job.attempt, status=Status.RUNNING)

    def _update(self, **fields: Any) -> None:
        if not self._row().update(heartbeat=timezone.now(), **fields):
            raise Superseded

    def report(self, progress: float, message: str = "", result: dict[str, Any] | None = None) -> None:
        """Show progress from 0 to 1, and any results so far. Cheap enough to call at every step."""
        if result is not None:
            self.job.result = result
        if result is not None or monotonic() - self._reported >= REPORT_INTERVAL:
            self._reported = monotonic()
            self._update(progress=min(progress, 1), message=message, result=self.job.result)

    @contextmanager
    def publishing(self) -> Iterator[None]:
        """A transaction that commits only for the current attempt. It counts as progress, and saves `job.result`."""
        with transaction.atomic():
            self._update(stalls=0)
            yield
            self._row().update(result=self.job.result)

    def finish(self, result: dict[str, Any]) -> None:
        """Call it inside `publishing` where doing the job twice would do harm."""
        self._row().update(status=Status.DONE, progress=1, message="", result=result, finished=timezone.now())

    def fail(self, message: str) -> None:
        self._row().update(status=Status.FAILED, message=message, finished=timezone.now())

    def continue_later(self, delay: timedelta = timedelta()) -> None:
        """Go to the back of the queue, so that other jobs get a turn. The handler should then return."""
        self._update(status=Status.QUEUED, stalls=0, due=timezone.now() + delay, result=self.job.result)


def claim(*, queue: str, worker: str) -> Attempt | None:
    while job := jobs.ready(queue).first():
        unclaimed = Job.objects.filter(pk=job.pk, status=Status.QUEUED, attempt=job.attempt)
        job.attempt += 1
        job.status = Status.RUNNING
        if unclaimed.update(
            status=job.status, attempt=job.attempt, worker=worker, merge_key=None, heartbeat=timezone.now()
        ):
            return Attempt(job)
    return None


@transaction.atomic
def beat(*, worker: str, queue: str, attempt: Attempt | None) -> None:
    now = timezone.now()
    Worker.objects.update_or_create(name=worker, defaults={"queue": queue, "heartbeat": now})
    if attempt:
        attempt._row().update(heartbeat=now)


@transaction.atomic
def worker_ended(*, worker: str, crashed: bool) -> None:
    """Free its job at once, without waiting for the sweeper to notice the silence."""
    Worker.objects.filter(name=worker).delete()
    _requeue(Job.objects.filter(status=Status.RUNNING, worker=worker), stalled=crashed)


@transaction.atomic
def sweep() -> None:
    now = timezone.now()
    _requeue(Job.objects.filter(status=Status.RUNNING, heartbeat__lt=now - JOB_SILENCE), stalled=True)
    Worker.objects.filter(heartbeat__lt=now - JOB_SILENCE).delete()
    Job.objects.filter(status=Status.DONE, kind__in=ROUTINE_KINDS, due__lt=now - ROUTINE_JOBS_KEPT).delete()


def _requeue(running: QuerySet[Job], *, stalled: bool) -> None:
    if stalled:
        running.filter(stalls__gte=MOST_STALLS - 1).update(
            status=Status.FAILED,
            message=f"Its worker stopped {MOST_STALLS} times with nothing gained. The machine may be short of memory.",
            finished=timezone.now(),
        )
    running.update(status=Status.QUEUED, stalls=F("stalls") + int(stalled))
