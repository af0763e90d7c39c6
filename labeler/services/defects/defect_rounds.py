"""When a project's defect maps are worth drawing again."""

from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Count

from labeler.models import DefectBoxes, DefectSetup, Job, Project, Tagging, TagRejection
from labeler.models.labels import VOTING
from labeler.services.jobs import jobs

KIND = "patches"
CHANGE = 0.1  # Of one class's labels, of one tag's images, or of the boxes.
DELAY = timedelta(seconds=5)


def setup_of(project: Project) -> DefectSetup | None:
    return DefectSetup.objects.filter(project=project).first()


@transaction.atomic
def request(*, project: Project, delay: timedelta = timedelta()) -> Job:
    DefectSetup.objects.filter(project=project).update(asked=_state(project))
    return jobs.enqueue(project=project, kind=KIND, delay=delay)


def check_soon(project: Project) -> None:
    """After a change of tags or boxes. The refresh then counts them, so that nobody waits for that."""
    if setup_of(project):
        jobs.ensure(project=project, kind="suggest", delay=DELAY)


def request_if_due(project: Project) -> None:
    """A round that failed is not repeated until the next change."""
    if setup := setup_of(project):
        now, then = _state(project), setup.asked.get("taught", {})
        pairs = [(now["taught"].get(name, 0), then.get(name, 0)) for name in {*now["taught"], *then}]
        if now["given"] != setup.asked.get("given") or any(abs(new - old) > CHANGE * old for new, old in pairs):
            request(project=project, delay=DELAY)


def clear_map_columns(setup: dict[str, Any]) -> None:
    """For a DefectSetup's row from an archive, which carries none of the maps that these columns describe."""
    setup |= {"comparison": {}, "asked": {}, "learner": "", "region": None, "conditions": {}}


def _state(project: Project) -> dict[str, Any]:
    """It is stored. A round is due at any change of `given`, and when a count in `taught` changes by CHANGE."""
    counted = {
        "class": project.images.filter(origin__in=VOTING).values_list("image_class"),
        "tag": Tagging.objects.filter(tag__project=project).values_list("tag"),
        "rejected": TagRejection.objects.active_in(project).values_list("tag"),
    }
    taught = {f"{kind} {pk}": count for kind, rows in counted.items() for pk, count in rows.annotate(Count("pk"))}
    return {
        "given": [project.images.count(), project.pass_class_id, project.region, project.backbone, project.white_level],
        "taught": taught | {"boxes": DefectBoxes.objects.active_in(project).count()},
    }
