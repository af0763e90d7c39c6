"""Which images to ask about: at first what covers the data, then what is in doubt and unlike any label."""

import numpy as np

from mlworker.ml.arrays import Floats, Ints
from mlworker.ml.herding import herd

COVERING_LABELS = 20
COVERING_SAMPLE = 1_000
COVERING_RADIUS = 1.0
DOUBTFUL_SAMPLE = 200
DOUBTFUL_RADIUS = 0.7


def still_covering(label_count: int, classes_seen: int, class_count: int) -> bool:
    return classes_seen < 2 or label_count < max(COVERING_LABELS, 2 * class_count)


def choose_covering(looks: Floats, answered: Floats, count: int) -> Ints:
    """`looks` must be in random order."""
    sample = looks[:COVERING_SAMPLE]
    return herd(sample, np.ones(len(sample), dtype=np.float32), answered, count, COVERING_RADIUS)


def choose_doubtful(looks: Floats, doubt: Floats, answered: Floats, count: int) -> Ints:
    rows = np.argsort(-doubt, kind="stable")[:DOUBTFUL_SAMPLE]
    return rows[herd(looks[rows], doubt[rows], answered, count, DOUBTFUL_RADIUS)]
