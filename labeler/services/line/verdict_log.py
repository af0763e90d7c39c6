"""The log of live verdicts: how long it is kept, and what it says of a model's accuracy on the line."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Count, F, Q, QuerySet
from django.utils import timezone

from labeler.models.labels import SCORING
from labeler.models.live import LiveFrame, LiveRules, Verdict
from labeler.models.projects import Project
from labeler.services.common import bulk, change_log
from labeler.validation import validate

RULES = ("stale_seconds", "keep_days", "random_share", "queue_limit")


@dataclass(frozen=True)
class Accuracy:
    """One model's verdicts on the randomly drawn frames that a person then labelled blind."""

    model: int
    labelled: int
    right: int
    wrong: int
    unsure: int
    bad: int  # Not of the pass class.
    escapes: int


def rules(project: Project) -> LiveRules:
    return LiveRules.objects.filter(project=project).first() or LiveRules(project=project)


@transaction.atomic
def change_rules(*, project: Project, **settings: Any) -> LiveRules:
    """Change any of RULES."""
    row, _ = LiveRules.objects.get_or_create(project=project)
    for name, value in settings.items():
        setattr(row, name, value)
    validate(row)
    change_log.save_settings(project, row, settings)
    return row


def newest_first(project: Project) -> QuerySet[Verdict]:
    kept = project.verdicts.filter(created__gte=timezone.now() - timedelta(days=rules(project).keep_days))
    return kept.select_related("image_class").order_by("-created")


def accuracy(project: Project) -> list[Accuracy]:
    """Newest model first."""
    agrees = Q(image_class=F("image__image_class"))
    bad = ~Q(image__image_class=project.pass_class_id) if project.pass_class_id else Q(pk__in=[])
    counts = {
        "labelled": Count("pk"),
        "right": Count("pk", filter=Q(sure=True) & agrees),
        "wrong": Count("pk", filter=Q(sure=True) & ~agrees),
        "unsure": Count("pk", filter=Q(sure=False)),
        "bad": Count("pk", filter=bad),
        "escapes": Count("pk", filter=bad & Q(passed=True)),
    }
    labelled = project.verdicts.filter(drawn=True, image__origin__in=SCORING)
    rows = labelled.values_list("model__number").annotate(**counts).order_by("-model__number")
    return [Accuracy(*row) for row in rows]


def forget_old() -> None:
    """Delete each project's expired verdicts, in short transactions. The files worker calls it once a minute."""
    for project in Project.objects.all():
        cutoff = timezone.now() - timedelta(days=rules(project).keep_days)
        while expired := list(project.verdicts.filter(created__lt=cutoff).values_list("pk", flat=True)[: bulk.BATCH]):
            with transaction.atomic():
                LiveFrame.objects.filter(verdict__in=expired).delete()
                Verdict.objects.filter(pk__in=expired).delete()
