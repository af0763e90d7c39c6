"""Whether an image looks like the labelled ones. One that does not may be of a class that has no label yet."""

from dataclasses import dataclass

import numpy as np

from mlworker.ml.arrays import Floats, Ints, Mask
from mlworker.ml.vote import nearest

STRANGEST_SHARE = 0.1
MOST_TRIALS = 2_000


@dataclass(frozen=True)
class Familiarity:
    labelled: Floats
    least_cosine: float

    def is_strange(self, looks: Floats) -> Mask:
        return np.asarray(nearest(looks, self.labelled, 1).cosines[:, 0] < self.least_cosine)


def fit_familiarity(looks: Floats, folds: Ints) -> Familiarity:
    """Strange is further from every label than nine in ten labels are from those of the other folds."""
    held, others = looks[folds == 0][:MOST_TRIALS], looks[folds != 0]
    if not len(others):
        return Familiarity(looks, np.inf)
    return Familiarity(looks, float(np.quantile(nearest(held, others, 1).cosines, STRANGEST_SHARE)))
