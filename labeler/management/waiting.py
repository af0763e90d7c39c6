"""Waiting for a job in a terminal, whether or not `serve` runs."""

from time import sleep
from typing import Any

from django.core.management import CommandError
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from labeler.errors import Refusal
from labeler.models.jobs import Job, Status
from labeler.services import jobs
from labeler.supervisor import Supervisor


def wait_for(job: Job) -> dict[str, Any]:
    """Show the job's progress until it ends, and return its result. Starts the workers that it lacks."""
    text = TextColumn("{task.description}", markup=False)
    bar = Progress(text, BarColumn(), TaskProgressColumn(), TimeRemainingColumn(), console=Console(stderr=True))
    with Supervisor() as supervisor, bar:
        task = bar.add_task(job.title, total=1)
        try:
            while job.pending:
                needed = {job.queue, job.after.queue} if job.after and job.after.pending else {job.queue}
                for queue in needed & jobs.unattended_queues():
                    supervisor.add_worker(queue)
                supervisor.restart_dead()
                sleep(0.1)
                job = Job.objects.get(pk=job.pk)
                bar.update(task, completed=job.progress, description=(job.pending and job.message) or job.title)
        except KeyboardInterrupt:
            jobs.cancel(job=job)
            raise CommandError("Cancelled. What was finished is kept.", returncode=130) from None
    if job.status != Status.DONE:
        raise Refusal(job.message or "The job was cancelled.")
    return dict(job.result)
