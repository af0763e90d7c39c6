"""Using a stored model: its answers, its heat maps, and what it learned from."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar

import joblib
import numpy as np
from django.db.models import QuerySet
from numpy.typing import NDArray

from labeler import imaging, scores
from labeler.classifier import Classifier, ModelFormatError, Reading
from labeler.errors import Refusal
from labeler.models.images import Image, Split
from labeler.models.labels import SCORING
from labeler.models.projects import Project
from labeler.models.training import TrainedModel
from labeler.services import bulk, classes, pictures, stored_arrays

FORMAT = 1
IMAGES_A_BATCH = 64

Result = TypeVar("Result")
Ids = NDArray[np.int64]


@dataclass(frozen=True)
class Labelled:
    image_ids: Ids
    class_ids: Ids


@dataclass(frozen=True)
class TrainingLabels:
    """Exactly what a run learns from, fixed when it starts."""

    labelled: Labelled  # People's labels in training groups.
    certified: Labelled
    suggested: Labelled
    validation: Labelled  # Only chooses the epoch.
    unlabelled_ids: Ids


@dataclass(frozen=True)
class Scored:
    image_ids: Ids
    probabilities: NDArray[np.float32]  # [images, classes], in the model's own order of classes.


def newest(project: Project) -> TrainedModel | None:
    return project.trained_models.filter(twin_of=None).order_by("-number").first()


def scoring_images(project: Project, split: str) -> QuerySet[Image]:
    """The images of a held-out split whose labels may score a model."""
    return project.images.filter(split=split, origin__in=SCORING, group__scores=True)


def classifier(model: TrainedModel) -> Classifier:
    return _classifier(model.onnx_file)


@lru_cache(maxsize=4)
def _classifier(onnx_file: str) -> Classifier:
    try:
        return Classifier(stored_arrays.load_bytes(onnx_file))
    except FileNotFoundError:
        raise Refusal("The model's file is missing from the storage. Train a new model.") from None
    except ModelFormatError as error:
        raise Refusal(str(error)) from None


def read(model: TrainedModel, data: bytes) -> Reading:
    """The model's answer for an image file, with its heat map over the model's region."""
    size = None if model.reads_patches else (model.width, model.height)
    picture = imaging.decode(data, size=size, region=model.region, white=model.white_level)
    return classifier(model).read(np.asarray(picture))


def for_each_file(work: Callable[[bytes], Result], hashes: Iterable[str]) -> Iterator[Result | None]:
    """`work` on each stored image, on every core and in order. A file that is gone or damaged gives None."""

    def attempt(sha256: str) -> Result | None:
        try:
            return work(pictures.read(sha256))
        except (FileNotFoundError, Refusal):
            return None

    with ThreadPoolExecutor(joblib.cpu_count()) as pool:
        for batch in bulk.batches(hashes, IMAGES_A_BATCH):
            yield from pool.map(attempt, batch)


def score(model: TrainedModel, images: QuerySet[Image], report: Callable[[float], None] = lambda _: None) -> Scored:
    """The model's probabilities for those of the images that can be read, in order of id."""
    rows = list(images.order_by("pk").values_list("pk", "sha256"))
    classifier(model)  # Loaded once, before the threads ask for it.
    answers = for_each_file(lambda data: read(model, data).probabilities, (sha256 for _, sha256 in rows))
    found = {}
    for done, ((image_id, _), answer) in enumerate(zip(rows, answers, strict=True)):
        report(done / len(rows))
        if answer is not None:
            found[image_id] = answer
    probabilities = np.array(list(found.values()), np.float32).reshape(-1, len(model.class_ids))
    return Scored(np.array(list(found), np.int64), probabilities)


def in_current_classes(model: TrainedModel, probabilities: NDArray[np.float32]) -> NDArray[np.float32]:
    """From the model's classes to `project.classes`, on the last axis: merged ones add up, and new ones get 0."""
    today, current = classes.by_id(model.project), model.project.classes
    belongs = [[today[class_id].pk == image_class.pk for image_class in current] for class_id in model.class_ids]
    return probabilities @ np.array(belongs, np.float32)


def summarise(model: TrainedModel, scored: Scored, images: QuerySet[Image]) -> dict[str, Any]:
    """Scores against the labels that these images have now."""
    project = model.project
    index = {image_class.pk: position for position, image_class in enumerate(project.classes)}
    labels = dict(images.values_list("pk", "image_class"))
    truth = np.array([index.get(labels.get(image_id) or 0, -1) for image_id in scored.image_ids.tolist()], np.intp)
    predicted = in_current_classes(model, scored.probabilities).argmax(axis=1)
    matrix = scores.confusion(truth[truth >= 0], predicted[truth >= 0], len(index))
    names = [image_class.name for image_class in project.classes]
    return scores.summarise(matrix, names, index.get(project.pass_class_id or 0))


def score_held_out(model: TrainedModel, report: Callable[[float], None]) -> None:
    """Store a new model's probabilities for the held-out images, and fill in its scores.

    An image that was moved into a held-out split after the run had taken it is left out.
    """
    labels = training_labels(model)
    learned = [labels.labelled.image_ids, labels.certified.image_ids, labels.suggested.image_ids, labels.unlabelled_ids]
    splits = {}
    for split in (Split.VAL.value, Split.TEST.value):
        scored = score(model, scoring_images(model.project, split), report)
        unseen = ~np.isin(scored.image_ids, np.concatenate(learned))
        splits[split] = Scored(scored.image_ids[unseen], scored.probabilities[unseen])
        learned.append(labels.validation.image_ids)
    model.scores = summarise(model, splits[Split.TEST], scoring_images(model.project, Split.TEST))
    arrays = {f"{split}_{name}": array for split, scored in splits.items() for name, array in vars(scored).items()}
    stored_arrays.save(model.held_out_file, version=FORMAT, **arrays)


def held_out(model: TrainedModel, split: str) -> Scored:
    """Its probabilities for the `val` or `test` images that had a scoring label when it was trained."""
    arrays = stored_arrays.load(model.held_out_file, version=FORMAT)
    return Scored(arrays[f"{split}_image_ids"], arrays[f"{split}_probabilities"])


_LABELLED_PARTS = ("labelled", "certified", "suggested", "validation")


def save_training_labels(name: str, labels: TrainingLabels) -> None:
    parts = {part: np.stack(list(vars(getattr(labels, part)).values())) for part in _LABELLED_PARTS}
    stored_arrays.save(name, version=FORMAT, unlabelled_ids=labels.unlabelled_ids, **parts)


def load_training_labels(name: str) -> TrainingLabels:
    arrays = stored_arrays.load(name, version=FORMAT)
    parts = {part: Labelled(*arrays[part]) for part in _LABELLED_PARTS}
    return TrainingLabels(**parts, unlabelled_ids=arrays["unlabelled_ids"])


def training_labels(model: TrainedModel) -> TrainingLabels:
    return load_training_labels(model.labels_file)
