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
from labeler.models.queue import RANDOM_DRAWS, Reason
from labeler.models.training import TrainedModel
from labeler.services import held_out_answers, id_arrays, random_order, stored_arrays, trained_models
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


def held_out(model: TrainedModel, split: str) -> Cases:
    """Against today's labels, so a corrected label changes the scores at once."""
    return with_labels(model, split, held_out_answers.stored(model)[split])


def with_labels(model: TrainedModel, split: str, scored: held_out_answers.Answers) -> Cases:
    columns = ("pk", "path", "sha256", "group", "image_class", "shuffle", "label__reason")
    images = held_out_answers.scoring_images(model.project, split).order_by("pk").values_list(*columns)
    row_of = {pk: row for row, pk in enumerate(scored.image_ids.tolist())}
    rows = [row for row in images if row[0] in row_of]
    image_ids, paths, hashes, groups, class_ids, places, reasons = zip(*rows, strict=True) if rows else [()] * 7
    # Up to the first gap in the project's random order, the labelled images are a uniform sample of its images.
    # Live frames are no such sample of the line's, since many of them were kept for being doubtful.
    gap = next((place for (place,) in next_undrawn(model.project, split, 1, "shuffle")), None)
    random = [
        why in RANDOM_DRAWS or (why != Reason.LIVE and (gap is None or place < gap))
        for place, why in zip(places, reasons, strict=True)
    ]
    return _cases(model, paths, hashes, groups, class_ids, scored.probabilities[[row_of[i] for i in image_ids]], random)


def count_bad(model: TrainedModel, split: str) -> int:
    """How many of `held_out` are not of the pass class, without reading their rows."""
    project = model.project
    bad = held_out_answers.scoring_images(project, split).exclude(image_class=project.pass_class_id or 0)
    return int(np.isin(held_out_answers.stored(model)[split].image_ids, id_arrays.read(bad)).sum())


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
    found = Cases(
        paths=np.array(paths, str),
        hashes=np.array(hashes, str),
        groups=np.array(groups, np.int64),
        truth=np.array([today.get(class_id, -1) for class_id in class_ids], np.intp),
        probabilities=probabilities @ trained_models.to_current_classes(model),
        random=np.array(random, bool),
    )
    return found[found.truth >= 0]  # A folder may have named a class that has been withdrawn since.
