"""Deleting a project. It is gone for people at once; a job then removes its rows and files in short transactions."""

from typing import Any

from django.db import transaction

from labeler import storage
from labeler.errors import Refusal
from labeler.models.images import Image, original_name
from labeler.models.jobs import PENDING, Job
from labeler.models.live import LiveFrame
from labeler.models.projects import DELETED, ImageClass, Project
from labeler.services import changes, jobs, ownership, stored_files
from labeler.services.archives.tables import CARRIED
from labeler.services.attempts import Attempt

KIND = "delete_project"
ROWS_TOGETHER = 500


@transaction.atomic
def delete_project(*, project: Project, typed_name: str) -> Job:
    if typed_name.strip() not in (project.name.strip(), project.slug):
        raise Refusal(f"Nothing was deleted. To delete the project, give its name: {project.name}")
    changes.record(project, "Project", project.name, "deleted")
    Project.objects.filter(pk=project.pk).update(slug=f"{DELETED}{project.pk}")
    for rows in (project.memberships, project.invitations, project.watches):
        rows.all().delete()
    for job in project.jobs.filter(status__in=PENDING):
        jobs.cancel(job=job)
    return jobs.enqueue(project=project, kind=KIND)


def resume_all() -> None:
    """Nobody sees a deleted project's jobs, so nobody can retry one that failed."""
    for project in Project.objects.filter(slug__startswith=DELETED):
        jobs.ensure(project=project, kind=KIND)


def remove(*, attempt: Attempt) -> None:
    """Files go after their rows, so no row is ever without its file. The clean-up frees any that a kill leaves."""
    project = attempt.project
    if not project.slug.startswith(DELETED):
        raise Refusal("Nobody has asked to delete this project.")
    may_free, files = ownership.is_ours(), set(stored_files.of_project(project))
    # Each table before those that it refers to. The classes and the small tables go with the project's own row.
    tables = [table for table in reversed(CARRIED) if table.model is not ImageClass]
    LiveFrame.objects.filter(project=project).delete()
    for done, table in enumerate(tables):
        rows = table.rows_of(project).order_by()
        while batch := list(rows.values_list("pk", flat=True)[:ROWS_TOGETHER]):
            attempt.report(done / len(tables), f"Deleting {table.model._meta.verbose_name} rows")
            originals = _delete(attempt, table.model, batch)
            if originals and may_free:
                stored_files.free_originals(originals)
    if may_free:
        storage.current().delete_many(files)
    with attempt.publishing():
        Project.objects.filter(pk=project.pk).delete()


def _delete(attempt: Attempt, model: Any, ids: list[int]) -> set[str]:
    """Gives the images' files that the rows had."""
    rows = model.objects.filter(pk__in=ids)
    originals = set(map(original_name, rows.values_list("sha256", flat=True))) if model is Image else set()
    with attempt.publishing():
        rows.delete()
    return originals
