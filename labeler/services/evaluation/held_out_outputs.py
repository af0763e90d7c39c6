"""A model's stored outputs for the validation and test images."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import partial

import numpy as np
from django.db.models import QuerySet
from numpy.typing import NDArray

from labeler.models.evaluations import Evaluation
from labeler.models.images import Image, Split
from labeler.models.labels import SCORING
from labeler.models.projects import Project
from labeler.models.training import TrainedModel
from labeler.services.common import id_arrays, parallel, stored_arrays
from labeler.services.common.id_arrays import Ids
from labeler.services.training import trained_models, training_labels
from station import decoder
from station.model import ModelOutput

FORMAT = 1
SPLITS = (Split.VAL.value, Split.TEST.value)
SAME_GROUP, UNREADABLE = "it learned from their groups", "unreadable"


@dataclass(frozen=True)
class Outputs:
    image_ids: Ids
    probabilities: NDArray[np.float32]  # [images, classes], in the model's own order of classes.
    novelty: NDArray[np.float32] | None = None  # [images]. None if they were not checked.
    left_out_ids: Ids = field(default_factory=lambda: np.empty(0, np.int64))  # They cannot score this model.

    def unscored(self, image_ids: Ids) -> Ids:
        """Those that scoring the model again would add."""
        return np.setdiff1d(image_ids, np.concatenate([self.image_ids, self.left_out_ids]))


def scoring_images(project: Project, split: str) -> QuerySet[Image]:
    """The images of a held-out split whose labels may score a model."""
    return project.images.filter(split=split, origin__in=SCORING, group__scores=True)


def latest(model: TrainedModel) -> Evaluation | None:
    return model.evaluations.filter(source="").order_by("pk").last()


def stored(model: TrainedModel) -> dict[str, Outputs]:
    """For each split: those of its latest evaluation, or else of the day that it was trained."""
    evaluation = latest(model)
    try:
        arrays = stored_arrays.load(evaluation.file if evaluation else model.held_out_file, version=FORMAT)
    except FileNotFoundError:
        return dict.fromkeys(SPLITS, _packed(model, {}))
    names = [column.name for column in fields(Outputs)]
    return {
        split: Outputs(**{name: arrays[key] for name in names if (key := f"{split}_{name}") in arrays})
        for split in SPLITS
    }


def count_unscored(model: TrainedModel, split: str) -> int:
    return len(stored(model)[split].unscored(id_arrays.read(scoring_images(model.project, split))))


def save(file: str, answers: Mapping[str, Outputs]) -> None:
    arrays = {f"{split}_{name}": array for split in SPLITS for name, array in vars(answers[split]).items()}
    stored_arrays.save(file, version=FORMAT, **{name: array for name, array in arrays.items() if array is not None})


def complete(
    model: TrainedModel, known: Mapping[str, Outputs], report: Callable[[float], None]
) -> tuple[dict[str, Outputs], Counter[str]]:
    """Run the model on the images that `known` lacks. It also counts the test images left out, by why.

    An image never scores a model that saw its bytes or its group, whichever split it is in today.
    """
    trained_models.load(model)  # Or a model that cannot be loaded would make every image unreadable.
    answers, left_out = {}, {}
    for done, split in enumerate(SPLITS):
        # The check was fitted on validation images, so only test images can show what it does.
        check = split == Split.TEST and model.checks_novelty
        seen = training_labels.Seen(model, with_validation=split == Split.TEST)
        rows = list(scoring_images(model.project, split).order_by("pk").values_list("pk", "sha256", "group"))
        unseen = {pk: sha256 for pk, sha256, group in rows if group not in seen.groups and sha256 not in seen.hashes}
        old = _unpacked(known[split]) if known else {}
        found = {pk: output for pk, output in old.items() if pk in unseen and not (check and output.novelty is None)}
        new = [pk for pk in unseen if pk not in found]
        outputs = parallel.for_each_file(partial(_run, model, check), map(unseen.__getitem__, new))
        for index, (pk, output) in enumerate(zip(new, outputs, strict=True)):
            report((done + index / len(new)) / len(SPLITS))
            if output:
                found[pk] = output
        answers[split] = _packed(model, found, [pk for pk, _, _ in rows if pk not in found])
        left_out[split] = +Counter({SAME_GROUP: len(rows) - len(unseen), UNREADABLE: len(unseen) - len(found)})
    return answers, left_out[Split.TEST]


def _run(model: TrainedModel, check: bool, data: bytes) -> ModelOutput:
    return trained_models.load(model, check_novelty=check).predict(decoder.Decoder(data, white=model.white_level))


def _unpacked(answers: Outputs) -> dict[int, ModelOutput]:
    novelty = [None] * len(answers.image_ids) if answers.novelty is None else answers.novelty.tolist()
    return dict(zip(answers.image_ids.tolist(), map(ModelOutput, answers.probabilities, novelty), strict=True))


def _packed(model: TrainedModel, found: Mapping[int, ModelOutput], left_out_ids: Sequence[int] = ()) -> Outputs:
    novelty = [output.novelty for output in found.values()]
    return Outputs(
        np.array(list(found), np.int64),
        np.array([output.probabilities for output in found.values()], np.float32).reshape(-1, len(model.class_ids)),
        None if None in novelty else np.array(novelty, np.float32),
        np.array(left_out_ids, np.int64),
    )
