"""Which region and backbone a project's vectors are made with, and how one set of vectors succeeds another.

The project's settings name the *wanted* encoding. The embed job fills it while the *active* one
goes on serving suggestions, and makes it active once it has caught up.
"""

import re
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from labeler.models import Encoding, Job, Project, VectorChunk
from labeler.models.jobs import Status
from labeler.models.labels import VOTING
from labeler.services.common import change_log, random_order, stored_arrays
from labeler.services.embedding import patch_bags, shards, vectors
from labeler.services.jobs import jobs
from labeler.services.projects import projects
from labeler.validation import validate
from station.errors import Refusal

HUB_NAME = re.compile(r"\w[\w.-]{0,95}/\w[\w.-]{0,95}", re.ASCII)  # The hub allows 96 characters.
SPARES_KEPT = 4  # Beside the active and the wanted one, to compare with and to go back to.
READERS_GRACE = timedelta(hours=1)  # A refresh may still be reading an encoding that was just replaced.
COMPARED_LABELS = 1_000
FEWEST_COMPARED_LABELS = 20


class Summary(NamedTuple):
    encoding: Encoding
    wanted: bool
    embedded: int

    @property
    def wrong(self) -> int:
        return round((self.encoding.held_out_error or 0) * self.encoding.compared_labels)


def overview(project: Project) -> list[Summary]:
    current = usable(project)
    shown = [each for each in project.encodings.order_by("pk") if each.active or each in current]
    return [Summary(each, each in current and is_wanted(each, project), vectors.count(each)) for each in shown]


def usable(project: Project) -> list[Encoding]:
    """The newest encoding of each region and backbone, at the project's white level."""
    at_level = project.encodings.filter(white_level=project.white_level).order_by("pk")
    return list({repr(_settings(each)): each for each in at_level}.values())


def check_may_name(backbone: str, *, user: User | None, project: Project) -> None:
    """Only the server's administrator, or the command line (no user), may point a project at a new folder."""
    name = backbone.strip()
    is_folder = not HUB_NAME.fullmatch(name) or Path(name).exists()
    is_known = name == project.backbone or project.encodings.filter(backbone=name).exists()
    if user and not user.is_superuser and is_folder and not is_known:
        raise Refusal("That backbone is a folder on the server, so only its administrator can choose it.")


@transaction.atomic
def change(*, project: Project, region: Sequence[float] | None, backbone: str) -> None:
    """Use this region and backbone from now on. Vectors that were made with them before are used again."""
    project.region, project.backbone = projects.checked_region(region), backbone.strip()
    validate(project)
    change_log.save_settings(project, project, ["region", "backbone"])
    _touch(wanted(project=project))
    if can_compare(project):
        compare(project=project)
    jobs.ensure(project=project, kind="embed")


@transaction.atomic
def try_out(*, project: Project, region: Sequence[float] | None, backbone: str) -> Encoding:
    """Measure a region and backbone on the labelled images alone, and change nothing."""
    _touch(encoding := _find_or_add(project, projects.checked_region(region), backbone.strip()))
    compare(project=project)
    return encoding


@transaction.atomic
def compare(*, project: Project) -> None:
    """Have the held-out error of each kept encoding, and of the whole frame, measured on the same labels."""
    if not can_compare(project):
        raise Refusal(f"A comparison needs {FEWEST_COMPARED_LABELS} labelled images, of at least two classes.")
    wanted(project=project)
    _touch(_find_or_add(project, None, project.backbone))
    project.encodings.filter(pk__in=[each.pk for each in usable(project)]).update(awaits_comparison=True)
    jobs.ensure(project=project, kind="embed")


@transaction.atomic
def embed(*, project: Project, afresh: bool = False) -> Job:
    """The job that embeds what lacks a vector. With `afresh`, every stored vector and patch is thrown away first."""
    if afresh:
        for job in project.jobs.pending().filter(kind__in=(shards.LEAD, shards.SHARD)):
            jobs.cancel(job=job)
        _delete(list(project.encodings.all()))
        patch_bags.delete(project.stored_bags.all())
    return jobs.enqueue(project=project, kind="embed")


def comparison_labels(project: Project) -> list[tuple[int, int, int]]:
    """Image, class and group ids of a fixed sample of people's labels."""
    return random_order.first(project.images.all(), COMPARED_LABELS, "pk", "image_class", "group", origins=VOTING)


def can_compare(project: Project) -> bool:
    classes = [class_id for _, class_id, _ in comparison_labels(project)]
    return len(classes) >= FEWEST_COMPARED_LABELS and len(set(classes)) > 1


def find(project: Project, region: list[float] | None, backbone: str) -> Encoding | None:
    return next((each for each in usable(project) if (each.region, each.backbone) == (region, backbone)), None)


def wanted(*, project: Project) -> Encoding:
    return _find_or_add(project, project.region, project.backbone)


def is_wanted(encoding: Encoding, project: Project) -> bool:
    return _settings(encoding) == (project.region, project.backbone, project.white_level)


@transaction.atomic
def for_version(*, encoding: Encoding, version: str) -> Encoding:
    """The encoding that takes this encoder's vectors: the same one, unless it holds another version's."""
    if encoding.version != version and encoding.chunks.exists():
        Encoding.objects.filter(pk=encoding.pk).update(awaits_comparison=False)
        encoding = Encoding.objects.create(
            project_id=encoding.project_id,
            backbone=encoding.backbone,
            region=encoding.region,
            white_level=encoding.white_level,
            awaits_comparison=encoding.awaits_comparison,
        )
    encoding.version, encoding.problem = version, ""
    encoding.save(update_fields=["version", "problem"])
    return encoding


def earlier_load_failure(encoding: Encoding) -> str:
    """Comparisons go first, so a backbone that kills the worker as it loads would stop every later embed job."""
    if encoding.version or encoding.backbone == encoding.project.backbone:
        return ""
    ended = encoding.project.jobs.filter(kind="embed", status__in=(Status.FAILED, Status.CANCELLED))
    job = ended.filter(finished__gt=encoding.used).order_by("finished").first()
    return f"The job that was to load it did not finish. {job.message}".strip() if job else ""


def note_problem(*, encoding: Encoding, problem: str) -> None:
    Encoding.objects.filter(pk=encoding.pk).update(problem=problem, awaits_comparison=False)


@transaction.atomic
def ready_to_compare(*, encoding: Encoding) -> None:
    Encoding.objects.filter(pk=encoding.pk).update(awaits_comparison=False)
    if not encoding.project.encodings.filter(awaits_comparison=True).exists():
        jobs.ensure(project=encoding.project, kind="compare_encodings")


@transaction.atomic
def record_errors(*, project: Project, errors: dict[int, float], labels: int) -> None:
    """`errors` is by encoding id. Earlier figures go, since they were measured on other labels."""
    project.encodings.update(held_out_error=None, compared_labels=0)
    for pk, error in errors.items():
        project.encodings.filter(pk=pk).update(held_out_error=error, compared_labels=labels)


@transaction.atomic
def activate(*, encoding: Encoding) -> None:
    encodings = encoding.project.encodings
    encodings.filter(active=True).update(active=False, used=timezone.now())
    encodings.filter(pk=encoding.pk).update(active=True)
    encoding.active = True
    jobs.request_refresh(encoding.project)


@transaction.atomic
def prune(*, project: Project) -> None:
    """Delete all but the spares that were used last, and encodings that a new version or white level has outdated."""
    wanted(project=project)
    idle = list(project.encodings.filter(active=False).order_by("used"))
    current = usable(project)
    spares = [each for each in idle if each in current and not is_wanted(each, project)]
    outdated = [each for each in idle if each not in current and each.used < timezone.now() - READERS_GRACE]
    _delete([*spares[:-SPARES_KEPT], *outdated])


def _settings(encoding: Encoding) -> tuple[list[float] | None, str, int | None]:
    return encoding.region, encoding.backbone, encoding.white_level


def _find_or_add(project: Project, region: list[float] | None, backbone: str) -> Encoding:
    if encoding := find(project, region, backbone):
        return encoding
    encoding = Encoding(project=project, region=region, backbone=backbone, white_level=project.white_level)
    validate(encoding)
    encoding.save()
    return encoding


def _touch(encoding: Encoding) -> None:
    Encoding.objects.filter(pk=encoding.pk).update(used=timezone.now())


def _delete(encodings: list[Encoding]) -> None:
    stored_arrays.delete_on_commit(VectorChunk.objects.filter(encoding__in=encodings).values_list("file", flat=True))
    Encoding.objects.filter(pk__in=[each.pk for each in encodings]).delete()
