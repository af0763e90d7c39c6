"""The images that score a model, with their labels and its answers."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from django.db.models import Exists, OuterRef, QuerySet
from numpy.typing import NDArray

from labeler.models.evaluations import Evaluation
from labeler.models.images import Image, Split
from labeler.models.labels import EVERY_ORIGIN, SCORING, Skip
from labeler.models.projects import Project
from labeler.models.queue import RANDOM_DRAWS, Reason
from labeler.models.training import TrainedModel
from labeler.services.common import random_order, stored_arrays
from labeler.services.evaluation import held_out_outputs, releases
from labeler.services.suggestions.refresh_inputs import class_places
from labeler.services.training import trained_models
from station import verdicts
from station.errors import Refusal

FORMAT = 1


@dataclass(frozen=True)
class Cases:
    """Classes are indexes into `project.classes`."""

    paths: NDArray[np.str_]
    hashes: NDArray[np.str_]
    groups: NDArray[np.int64]
    truth: NDArray[np.intp]
    probabilities: NDArray[np.float32]
    random: NDArray[np.bool_]  # Drawn at random, so as hard as an everyday image.
    # The line's verdicts.
    sure: NDArray[np.bool_]
    unfamiliar: NDArray[np.bool_]
    passed: NDArray[np.bool_]
    unchecked: NDArray[np.bool_]  # The line would check its novelty, which was not stored. So its verdict is unknown.

    def __len__(self) -> int:
        return len(self.truth)

    def __getitem__(self, rows: NDArray[Any]) -> "Cases":
        return Cases(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def predicted(self) -> NDArray[np.intp]:
        return np.asarray(self.probabilities.argmax(axis=1), np.intp)

    @property
    def right(self) -> NDArray[np.bool_]:
        return np.asarray(self.predicted == self.truth)


class HeldOutLabels:
    """Today's test labels, read once for any number of models. A corrected label changes the scores at once."""

    def __init__(self, project: Project) -> None:
        columns = ("pk", "path", "sha256", "group", "image_class", "shuffle", "label__reason")
        rows = list(held_out_outputs.scoring_images(project, Split.TEST).order_by("pk").values_list(*columns))
        image_ids, paths, hashes, groups, class_ids, places, reasons = zip(*rows, strict=True) if rows else [()] * 7
        # Up to the first gap in the project's random order, the labelled images are a uniform sample of its images.
        # Live frames are no such sample of the line's, since many of them were kept for being doubtful.
        gap = next((place for (place,) in next_undrawn(project, Split.TEST, 1, "shuffle")), None)
        random = [
            why in RANDOM_DRAWS or (why != Reason.LIVE and (gap is None or place < gap))
            for place, why in zip(places, reasons, strict=True)
        ]
        self.image_ids = np.array(image_ids, np.int64)
        self._columns = {
            "paths": np.array(paths, str),
            "hashes": np.array(hashes, str),
            "groups": np.array(groups, np.int64),
            "truth": _places(project, class_ids),
            "random": np.array(random, bool),
        }

    def cases(self, model: TrainedModel, answers: held_out_outputs.Outputs) -> Cases:
        _, rows, answered = np.intersect1d(self.image_ids, answers.image_ids, return_indices=True)
        novelty = None if answers.novelty is None else answers.novelty[answered]
        columns = {name: column[rows] for name, column in self._columns.items()}
        return _cases(model, answers.probabilities[answered], novelty, **columns)


def held_out(model: TrainedModel) -> Cases:
    """Those of the project's test labels."""
    return HeldOutLabels(model.project).cases(model, held_out_outputs.stored(model)[Split.TEST])


def undrawn(project: Project, split: str) -> QuerySet[Image]:
    """The split's images that could score but lack a blind label."""
    skipped = Skip.objects.active().filter(image=OuterRef("pk"))
    images = project.images.filter(~Exists(skipped), split=split, group__scores=True)
    return images.exclude(origin__in=SCORING)


def next_undrawn(project: Project, split: str, count: int, *columns: str) -> list[tuple[Any, ...]]:
    """In the project's random order."""
    origins = [origin for origin in EVERY_ORIGIN if origin not in SCORING]
    return random_order.first(undrawn(project, split), count, *columns, origins=origins)


def stored(evaluation: Evaluation) -> Cases:
    """Those of a label file or a folder."""
    try:
        arrays = stored_arrays.load(evaluation.file, version=FORMAT)
    except FileNotFoundError:
        raise Refusal("This evaluation's file is missing from the storage. Score the model again.") from None
    columns = {name: arrays[name] for name in ("paths", "hashes", "groups", "probabilities")}
    truth = _places(evaluation.model.project, arrays["class_ids"].tolist())
    return _cases(
        evaluation.model, **columns, novelty=arrays.get("novelty"), truth=truth, random=np.zeros(len(truth), bool)
    )


def _places(project: Project, class_ids: Iterable[int]) -> NDArray[np.intp]:
    today = class_places(project)
    return np.array([today.get(class_id, -1) for class_id in class_ids], np.intp)


def _cases(
    model: TrainedModel, probabilities: NDArray[np.float32], novelty: NDArray[np.float32] | None, **columns: Any
) -> Cases:
    today, checks = probabilities @ trained_models.to_current_classes(model), model.checks_novelty
    decided = verdicts.decide(today, novelty if checks else None, releases.rule(model))
    found = Cases(
        **columns,
        probabilities=today,
        sure=decided.sure,
        unfamiliar=decided.unfamiliar,
        passed=decided.passed,
        unchecked=np.full(len(today), checks and novelty is None),
    )
    return found[found.truth >= 0]  # A folder may have named a class that has been withdrawn since.
