"""What the train and specialist jobs share."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain

import numpy as np
from django.db.models import QuerySet

from labeler.models.images import Image
from labeler.models.labels import UNLABELLED
from labeler.models.projects import Project
from labeler.services.common.id_arrays import Ids
from labeler.services.projects import classes
from labeler.services.suggestions import junk
from labeler.services.suggestions.pseudolabels import Pseudolabels
from labeler.services.training.training_labels import Labelled
from mlworker.ml.core.sampling import sample_evenly
from mlworker.ml.training.networks import PRETRAINED, Network, build_network
from mlworker.ml.training.recipe import Recipe
from mlworker.ml.training.training import DivergedError
from station.errors import Refusal

CONFIDENT = 0.97


def ids_of(images: QuerySet[Image]) -> Ids:
    return np.fromiter(images.values_list("pk", flat=True).iterator(), np.int64)


def labels_of(images: QuerySet[Image]) -> Labelled:
    pairs = images.order_by("pk").values_list("pk", "image_class").iterator()
    rows = np.fromiter(chain.from_iterable(pairs), np.int64).reshape(-1, 2)
    return Labelled(rows[:, 0], rows[:, 1])


def at_most(count: int, labels: Labelled, *, seed: int) -> Labelled:
    kept = sample_evenly(labels.class_ids, count, np.random.default_rng(seed))
    return Labelled(labels.image_ids[kept], labels.class_ids[kept])


def suggestions_among(images: QuerySet[Image], project: Project, chosen: Pseudolabels) -> Labelled:
    """The confident ones, for images that still have no label, in today's classes."""
    unlabelled = images.filter(origin=UNLABELLED).exclude(pk__in=junk.images(project))
    kept = (chosen.confidence >= CONFIDENT) & np.isin(chosen.image_ids, ids_of(unlabelled))
    today = classes.by_id(project)
    class_ids = np.array([today[class_id].pk for class_id in chosen.class_ids[kept].tolist()], np.int64)
    return Labelled(chosen.image_ids[kept], class_ids)


def fresh_network(recipe: Recipe, class_count: int) -> Network:
    try:
        return build_network(recipe, class_count)
    except OSError as error:
        raise Refusal(
            f"The pretrained weights timm/{PRETRAINED[recipe.network]} could not be fetched. On a machine with a "
            f"network, run `hf download timm/{PRETRAINED[recipe.network]}`, and copy ~/.cache/huggingface to this one."
        ) from error


@contextmanager
def refusing_divergence() -> Iterator[None]:
    try:
        yield
    except DivergedError:
        raise Refusal("The training diverged: its loss is no longer a number. Lower the learning rate.") from None
