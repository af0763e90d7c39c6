"""MIMLSVM (Zhou and Zhang, 2006): a bag is its Hausdorff distances to some medoid bags, with an SVM for each label."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.svm import SVC

from mlworker.ml.core.arrays import Floats, Mask
from mlworker.ml.defects.mil.bags import Bag
from mlworker.ml.defects.mil.instances import SmallBags
from mlworker.ml.defects.mil.per_output import PerOutput

MEDOID_SHARE = 0.2
ROUNDS = 10


class MimlSvm(PerOutput):
    def prepare(self, bags: Sequence[Bag]) -> Floats:
        self._small = SmallBags()
        # A narrowed bag would be far from every whole one, and the bags to be decided are whole.
        small = self._small.fit_transform(bags, narrowed=False)
        distances = hausdorff(small, small)
        medoids = np.random.default_rng(0).permutation(len(bags))[: max(2, round(MEDOID_SHARE * len(bags)))]
        for _ in range(ROUNDS):
            nearest = distances[:, medoids].argmin(axis=1)
            clusters = [np.flatnonzero(nearest == cluster) for cluster in np.unique(nearest)]
            medoids = np.array([rows[distances[np.ix_(rows, rows)].sum(axis=1).argmin()] for rows in clusters])
        self._medoids = small[medoids]
        return distances[:, medoids]

    def describe(self, bags: Sequence[Bag]) -> Floats:
        return hausdorff(self._small.transform(bags), self._medoids)

    def fit_one(self, rows: Floats, present: Mask) -> Any:
        return SVC(class_weight="balanced").fit(rows, present)


def hausdorff(bags: Floats, others: Floats) -> Floats:
    """(bags, others): the farthest that an instance of either bag lies from all of the other's."""
    flat = others.transpose(1, 0, 2).reshape(-1, others.shape[2])
    lengths, rows = np.square(flat).sum(axis=1), []
    for bag in bags:
        squares = (np.square(bag).sum(axis=1)[:, None] - 2 * bag @ flat.T + lengths).reshape(len(bag), -1, len(others))
        rows.append(np.maximum(squares.min(axis=0).max(axis=0), squares.min(axis=1).max(axis=0)))
    return np.asarray(np.sqrt(np.clip(rows, 0, None)))
