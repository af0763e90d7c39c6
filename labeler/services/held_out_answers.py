"""A model's stored probabilities for the validation and test images."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
from django.db.models import QuerySet
from numpy.typing import NDArray

from labeler.models.evaluations import Evaluation
from labeler.models.images import Image, Split
from labeler.models.labels import SCORING
from labeler.models.projects import Project
from labeler.models.training import TrainedModel
from labeler.services import parallel, stored_arrays, trained_models, training_labels
from labeler.services.id_arrays import Ids

FORMAT = 1
SPLITS = (Split.VAL.value, Split.TEST.value)
SAME_GROUP, UNREADABLE = "it learned from their groups", "unreadable"


@dataclass(frozen=True)
class Answers:
    image_ids: Ids
    probabilities: NDArray[np.float32]  # [images, classes], in the model's own order of classes.


def scoring_images(project: Project, split: str) -> QuerySet[Image]:
    """The images of a held-out split whose labels may score a model."""
    return project.images.filter(split=split, origin__in=SCORING, group__scores=True)


def latest(model: TrainedModel) -> Evaluation | None:
    return model.evaluations.filter(source="").order_by("pk").last()


def stored(model: TrainedModel) -> dict[str, Answers]:
    """For each split: those of its latest evaluation, or else of the day that it was trained."""
    evaluation = latest(model)
    try:
        arrays = stored_arrays.load(evaluation.file if evaluation else model.held_out_file, version=FORMAT)
    except FileNotFoundError:
        return dict.fromkeys(SPLITS, _packed(model, {}))
    return {split: Answers(arrays[f"{split}_image_ids"], arrays[f"{split}_probabilities"]) for split in SPLITS}


def save(file: str, answers: Mapping[str, Answers]) -> None:
    arrays = {f"{split}_{name}": array for split in SPLITS for name, array in vars(answers[split]).items()}
    stored_arrays.save(file, version=FORMAT, **arrays)


def complete(
    model: TrainedModel, known: Mapping[str, Answers], report: Callable[[float], None]
) -> tuple[dict[str, Answers], Counter[str]]:
    """Run the model on the images that `known` lacks. It also counts the test images left out, by why.

    An image never scores a model that saw its bytes or its group, whichever split it is in today.
    """
    trained_models.classifier(model)  # Or a model that cannot be loaded would make every image unreadable.
    answers, left_out = {}, {}
    for done, split in enumerate(SPLITS):
        seen = training_labels.Seen(model, with_validation=split == Split.TEST)
        rows = list(scoring_images(model.project, split).order_by("pk").values_list("pk", "sha256", "group"))
        unseen = {pk: sha256 for pk, sha256, group in rows if group not in seen.groups and sha256 not in seen.hashes}
        old = known.get(split, _packed(model, {}))
        found = {pk: row for pk, row in zip(old.image_ids.tolist(), old.probabilities, strict=True) if pk in unseen}
        new = [pk for pk in unseen if pk not in found]
        readings = parallel.for_each_file(partial(trained_models.read, model), map(unseen.__getitem__, new))
        for index, (pk, reading) in enumerate(zip(new, readings, strict=True)):
            report((done + index / len(new)) / len(SPLITS))
            if reading:
                found[pk] = reading.probabilities
        answers[split] = _packed(model, found)
        left_out[split] = +Counter({SAME_GROUP: len(rows) - len(unseen), UNREADABLE: len(unseen) - len(found)})
    return answers, left_out[Split.TEST]


def _packed(model: TrainedModel, found: Mapping[int, NDArray[np.float32]]) -> Answers:
    probabilities = np.array(list(found.values()), np.float32).reshape(-1, len(model.class_ids))
    return Answers(np.array(list(found), np.int64), probabilities)
