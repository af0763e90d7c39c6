"""Which model answers for a project, and what its probabilities mean on the line."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.functional import cached_property
from numpy.typing import NDArray

from labeler import scores
from labeler.errors import Refusal
from labeler.models.projects import ImageClass, Project
from labeler.models.releases import OperatingPoint, Release
from labeler.models.training import TrainedModel
from labeler.services import changes, model_novelty, trained_models


class Answer(NamedTuple):
    label: ImageClass  # The likeliest of today's classes.
    confidence: float
    sure: bool  # If not, the verdict is `unsure`.


@dataclass(frozen=True)
class Answering:
    model: TrainedModel
    trial: bool

    @cached_property
    def _to_current_classes(self) -> NDArray[np.float32]:
        return trained_models.to_current_classes(self.model)

    @cached_property
    def _thresholds(self) -> NDArray[np.float64]:
        return thresholds(self.model)

    def answer(self, probabilities: NDArray[np.float32]) -> Answer:
        """`probabilities` are one image's, in the model's own order of classes."""
        today = np.nan_to_num(probabilities @ self._to_current_classes)
        likeliest = int(today.argmax())
        sure = scores.sure(today[None], self._thresholds)[0]
        return Answer(self.model.project.classes[likeliest], min(float(today[likeliest]), 1), bool(sure))


def standing(project: Project) -> QuerySet[Release]:
    """The release that answers, then those that rolling back would return to."""
    rows = project.releases.filter(rolled_back=None).select_related("model__operating_point")
    return rows.defer("model__history", "model__scores").order_by("-pk")


def answering(project: Project) -> Answering | None:
    """The released model or, until there is one, the newest as a trial."""
    latest = standing(project).first()
    model = latest.model if latest else trained_models.newest(project)
    if model is None:
        return None
    model.project = project
    return Answering(model, trial=latest is None)


def operating_point(model: TrainedModel) -> OperatingPoint | None:
    point: OperatingPoint | None = getattr(model, "operating_point", None)
    return point if point and point.pass_class_id == model.project.pass_class_id else None


def thresholds(model: TrainedModel) -> NDArray[np.float64]:
    """For each of today's classes, the least probability at which the model's verdict is that class."""
    point = operating_point(model)
    return np.array(
        [point.threshold if point and one.pk == point.pass_class_id else scores.SURE for one in model.project.classes]
    )


def load(model: TrainedModel) -> None:
    """Refuses if the model cannot give verdicts."""
    trained_models.classifier(model)
    model_novelty.check_of(model)


def release(*, model: TrainedModel, user: User | None) -> None:
    """Put the model on the line."""
    load(model)  # One that cannot be loaded must not replace one that works. It is too slow for the transaction.
    with transaction.atomic():
        latest = standing(model.project).first()
        if latest is None or latest.model != model:
            model.releases.create(project=model.project, user=user)
            changes.record(model.project, "Released model", latest and latest.model.name, model.name)


@transaction.atomic
def roll_back(*, model: TrainedModel) -> None:
    """Take the model off the line. The one released before it answers again, or else the newest as a trial."""
    latest = standing(model.project).first()
    if latest is None or latest.model != model:
        raise Refusal(f"{model.name} is not the released model.")
    Release.objects.filter(pk=latest.pk).update(rolled_back=timezone.now())
    earlier = standing(model.project).first()
    changes.record(model.project, "Released model, rolled back", model.name, earlier and earlier.model.name)
