"""Deleting a project. It is gone for people at once; a job then removes its rows and files in short transactions."""

from collections.abc import Iterator
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from labeler import storage
from labeler.models.images import Image, original_name
from labeler.models.jobs import PENDING, Job
from labeler.models.live import LiveFrame
from labeler.models.projects import DELETED, ImageClass, Project
from labeler.services.common import change_log, ownership
from labeler.services.exports.archives.tables import CARRIED
from labeler.services.jobs import jobs
from labeler.services.jobs.attempts import Attempt
from labeler.services.maintenance import stored_files
from labeler.services.projects import projects
from station.errors import Refusal

KIND = "delete_project"
ROWS_TOGETHER = 500


@transaction.atomic
def delete_project(*, project: Project, typed_name: str) -> Job:
    """`typed_name` must mean this project alone: its short name, or a name that no other has."""
    typed = typed_name.strip()
    if typed != project.slug and (typed != project.name.strip() or projects.called(typed).exclude(pk=project.pk)):
        raise Refusal(f"Nothing was deleted. To delete the project, give its short name: {project.slug}")
    change_log.record(project, "Project", project.name, "deleted")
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
    LiveFrame.objects.filter(project=project).delete()
    for progress, rows in batches_of_rows(project):
        attempt.report(progress, f"Deleting {rows.model._meta.verbose_name} rows")
        originals = set(map(original_name, rows.values_list("sha256", flat=True))) if rows.model is Image else set()
        with attempt.publishing():
            rows.delete()
        if originals and may_free:
            stored_files.free_originals(originals)
    if may_free:
        storage.current().delete_many(files)
    with attempt.publishing():
        Project.objects.filter(pk=project.pk).delete()


def batches_of_rows(project: Project) -> Iterator[tuple[float, QuerySet[Any]]]:
    """Each with the share that is done. Delete each before taking the next: all at once would fill the memory."""
    # Each table before those that it refers to. The classes and the small tables go with the project's own row.
    tables = [table for table in reversed(CARRIED) if table.model is not ImageClass]
    for done, table in enumerate(tables):
        rows = table.rows_of(project).order_by()
        while batch := list(rows.values_list("pk", flat=True)[:ROWS_TOGETHER]):
            yield done / len(tables), table.model._default_manager.filter(pk__in=batch)
