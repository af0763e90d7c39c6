"""Asking for background work, and watching over it.

The promise: a job's row is written in the transaction that needs the work, and the job then ends
done, failed or cancelled, whatever becomes of the messages and the workers.
"""

import logging
from datetime import timedelta
from functools import partial
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from labeler.db import sql
from labeler.job_kinds import KINDS, QUEUES
from labeler.models import Job, Project, Role, Worker
from labeler.models.jobs import PENDING, JobQuerySet, Status
from station.errors import Refusal

logger = logging.getLogger(__name__)

WORKER_SILENCE = timedelta(seconds=0.4 * settings.SILENCE_SECONDS)  # Four missed heartbeats.
REFRESH_DELAY = timedelta(seconds=2)  # Lets a burst of labels share one refresh.
HASTEN = "UPDATE labeler_job SET due = CASE WHEN due < %s THEN due ELSE %s END WHERE merge_key = %s RETURNING id"


@transaction.atomic
def enqueue(
    *,
    project: Project,
    kind: str,
    params: dict[str, Any] | None = None,
    user: User | None = None,
    delay: timedelta = timedelta(),
    after: Job | None = None,
) -> Job:
    """A new job or, for a merging kind (which takes no params), the one that already waits."""
    if KINDS[kind].merges:
        ensure(project=project, kind=kind, delay=delay)
        return Job.objects.get(merge_key=_merge_key(project, kind))
    transaction.on_commit(partial(wake, KINDS[kind].queue))
    due = timezone.now() + delay
    job = Job.objects.create(project=project, kind=kind, params=params or {}, user=user, due=due, after=after)
    logger.info("Queued job %s (%s).", job.pk, kind)
    return job


@transaction.atomic(savepoint=False)
def ensure(*, project: Project, kind: str, delay: timedelta = timedelta()) -> None:
    """See that a job of a merging kind starts after this transaction, and is due within `delay`."""
    key, due = _merge_key(project, kind), timezone.now() + delay
    # The update locks the row, so no worker can claim the job and miss what this transaction wrote.
    while not sql.run(HASTEN, [due, due, key]):
        Job.objects.bulk_create([Job(project=project, kind=kind, merge_key=key, due=due)], ignore_conflicts=True)
    if not delay:
        transaction.on_commit(partial(wake, KINDS[kind].queue))


def request_refresh(project: Project) -> None:
    """Have the project's suggestions made again soon."""
    ensure(project=project, kind="suggest", delay=REFRESH_DELAY)


def _merge_key(project: Project, kind: str) -> str:
    return f"{kind}:{project.pk}"


def wake(queue: str) -> bool:
    """Tell a queue's worker to look for work. If the message is not sent, or is lost, its watchdog sends another."""
    from labeler.celery import WAKE_TASK, app  # Slow to import, and most commands never need it.

    try:
        app.send_task(WAKE_TASK, args=[queue], queue=queue)
    except Exception as error:
        logger.warning("Could not wake the %s worker: %s", queue, error)
        return False
    return True


def ready(queue: str) -> QuerySet[Job]:
    """The jobs that a worker of this queue may start now, oldest first."""
    kinds = [name for name, kind in KINDS.items() if kind.queue == queue]
    merging = [name for name in kinds if KINDS[name].merges]
    running_twin = Job.objects.filter(status=Status.RUNNING, kind=OuterRef("kind"), project=OuterRef("project"))
    waiting = Job.objects.filter(status=Status.QUEUED, kind__in=kinds, due__lte=timezone.now())
    blocked = Q(Exists(running_twin), kind__in=merging) | Q(after__status__in=PENDING)
    return waiting.exclude(blocked).order_by("due", "pk")


def cancel(*, job: Job) -> None:
    """A running job stops at its next report, and publishes nothing more."""
    unfinished = Job.objects.pending().filter(pk=job.pk)
    unfinished.update(status=Status.CANCELLED, merge_key=None, message="", finished=timezone.now())


@transaction.atomic
def retry(*, job: Job) -> None:
    """Queue a failed or cancelled job again, with the job that it follows if that did not finish either."""
    stopped = Job.objects.filter(status__in=(Status.FAILED, Status.CANCELLED))
    if not stopped.filter(pk=job.pk).exists():
        raise Refusal("Only a failed or cancelled job can be tried again.")
    stopped.filter(pk__in=[job.pk, job.after_id or job.pk]).update(
        status=Status.QUEUED, stalls=0, message="", finished=None, due=timezone.now()
    )


def live_workers() -> QuerySet[Worker]:
    return Worker.objects.filter(heartbeat__gt=Now() - WORKER_SILENCE)


def unattended_queues() -> set[str]:
    return set(QUEUES) - set(live_workers().values_list("queue", flat=True))


def cut_off_queues() -> set[str]:
    """The queues with a job that waits because its worker cannot reach the broker."""
    return set(live_workers().filter(cut_off=True).values_list("queue", flat=True))


def role_to_see(kind: str) -> Role:
    return Role.ADMIN if KINDS[kind].admin_only else Role.ANNOTATOR


def visible(project: Project, role: Role) -> JobQuerySet:
    return project.jobs.filter(kind__in=[kind for kind in KINDS if role >= role_to_see(kind)]).order_by("-pk")
