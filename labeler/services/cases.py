"""The images that score a model, with their labels and its answers."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from django.db.models import Exists, OuterRef, QuerySet
from numpy.typing import NDArray

from labeler.errors import Refusal
from labeler.models.evaluations import Evaluation
from labeler.models.images import Image
from labeler.models.labels import EVERY_ORIGIN, SCORING, Skip
from labeler.models.projects import Project
from labeler.models.queue import RANDOM_DRAWS
from labeler.models.training import TrainedModel
from labeler.services import random_order, stored_arrays, trained_models
from labeler.services.refresh_inputs import class_places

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


def pass_index(project: Project) -> int | None:
    return next((index for index, one in enumerate(project.classes) if one.pk == project.pass_class_id), None)


def latest(model: TrainedModel) -> Evaluation | None:
    return model.evaluations.filter(source="").order_by("pk").last()


def known(model: TrainedModel, split: str) -> trained_models.Scored:
    """The model's answers for the `val` or `test` images that it has been run on."""
    try:
        if evaluation := latest(model):
            arrays = stored_arrays.load(evaluation.file, version=FORMAT)
            return trained_models.Scored(arrays[f"{split}_image_ids"], arrays[f"{split}_probabilities"])
        return trained_models.held_out(model, split)
    except FileNotFoundError:
        return trained_models.Scored(np.empty(0, np.int64), np.empty((0, len(model.class_ids)), np.float32))


def held_out(model: TrainedModel, split: str) -> Cases:
    """Against today's labels, so a corrected label changes the scores at once."""
    scored = known(model, split)
    columns = ("pk", "path", "sha256", "group", "image_class", "shuffle", "label__reason")
    images = trained_models.scoring_images(model.project, split).order_by("pk").values_list(*columns)
    labelled = np.flatnonzero(np.isin(scored.image_ids, [row[0] for row in images]))
    row_of = dict(zip(scored.image_ids[labelled].tolist(), labelled.tolist(), strict=True))
    rows = [row for row in images if row[0] in row_of]
    image_ids, paths, hashes, groups, class_ids, places, reasons = zip(*rows, strict=True) if rows else [()] * 7
    # Up to the first gap in the project's random order, the labelled images are a uniform sample.
    gap = next((place for (place,) in next_undrawn(model.project, split, 1, "shuffle")), None)
    random = [gap is None or place < gap or why in RANDOM_DRAWS for place, why in zip(places, reasons, strict=True)]
    return _cases(model, paths, hashes, groups, class_ids, scored.probabilities[[row_of[i] for i in image_ids]], random)


def undrawn(project: Project, split: str) -> QuerySet[Image]:
    """The split's images that could score but lack a blind label."""
    skipped = Skip.objects.filter(image=OuterRef("pk"), action__undone=None)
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
    columns = [arrays[name] for name in ("paths", "hashes", "groups", "class_ids", "probabilities")]
    return _cases(evaluation.model, *columns, np.zeros(len(arrays["paths"]), bool))


def _cases(model: TrainedModel, *columns: Any) -> Cases:
    paths, hashes, groups, class_ids, probabilities, random = columns
    today = class_places(model.project)
    return Cases(
        paths=np.array(paths, str),
        hashes=np.array(hashes, str),
        groups=np.array(groups, np.int64),
        truth=np.array([today[class_id] for class_id in class_ids], np.intp),
        probabilities=trained_models.in_current_classes(model, probabilities),
        random=np.array(random, bool),
    )
