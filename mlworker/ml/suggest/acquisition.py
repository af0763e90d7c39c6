"""Which images to ask about: at first what covers the data, then what is in doubt and unlike any label."""

import numpy as np

from mlworker.ml.core.arrays import Floats, Ints, Mask
from mlworker.ml.suggest.herding import herd

COVERING_LABELS = 20
COVERING_SAMPLE = 1_000
COVERING_RADIUS = 1.0
DOUBTFUL_SAMPLE = 200
DOUBTFUL_RADIUS = 0.7
UNFAMILIAR_EVERY = (3, 10)  # At most and at least. Between, they get twice their share of the images.


def still_covering(label_count: int, classes_seen: int, class_count: int) -> bool:
    return classes_seen < 2 or label_count < max(COVERING_LABELS, 2 * class_count)


def choose_covering(looks: Floats, answered: Floats, count: int) -> Ints:
    """`looks` must be in random order."""
    sample = looks[:COVERING_SAMPLE]
    return herd(sample, np.ones(len(sample), dtype=np.float32), answered, count, COVERING_RADIUS)


def choose_doubtful(looks: Floats, doubt: Floats, answered: Floats, count: int) -> Ints:
    rows = np.argsort(-doubt, kind="stable")[:DOUBTFUL_SAMPLE]
    return rows[herd(looks[rows], doubt[rows], answered, count, DOUBTFUL_RADIUS)]


def with_unfamiliar(chosen: Ints, looks: Floats, unfamiliar: Mask, answered: Floats, label_count: int) -> Ints:
    """Give the unfamiliar images a few places among the `chosen`, on a beat that outlasts a refresh.

    Many of them are only rare looks of a known class, so more places would crowd out what teaches most.
    """
    if not len(rows := np.flatnonzero(unfamiliar)):
        return chosen
    every = int(np.clip(len(looks) / len(rows) / 2, *UNFAMILIAR_EVERY))
    places = np.arange(-label_count % every, len(chosen), every)
    picked = rows[choose_doubtful(looks[rows], np.ones(len(rows), np.float32), answered, len(places))]
    rest = chosen[~np.isin(chosen, picked)]
    return np.insert(rest, np.minimum(places[: len(picked)] - np.arange(len(picked)), len(rest)), picked)
