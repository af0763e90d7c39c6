"""The log of live verdicts: how long it is kept, and what it says of a model's accuracy on the line."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Count, F, Q, QuerySet
from django.utils import timezone

from labeler.models import LiveFrame, LiveRules, Project, Verdict
from labeler.models.labels import SCORING
from labeler.services.common import bulk, change_log
from labeler.validation import validate

RULES = ("stale_seconds", "keep_days", "random_share", "queue_limit")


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


def accuracy(project: Project) -> list[Mapping[str, object]]:
    """Each model's verdicts on the randomly drawn frames that a person then labelled blind. Newest model first."""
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
    return list(labelled.values(number=F("model__number")).annotate(**counts).order_by("-number"))


def forget_old() -> None:
    """Delete each project's expired verdicts, in short transactions. The files worker calls it once a minute."""
    for project in Project.objects.all():
        cutoff = timezone.now() - timedelta(days=rules(project).keep_days)
        while expired := list(project.verdicts.filter(created__lt=cutoff).values_list("pk", flat=True)[: bulk.BATCH]):
            with transaction.atomic():
                LiveFrame.objects.filter(verdict__in=expired).delete()
                Verdict.objects.filter(pk__in=expired).delete()
