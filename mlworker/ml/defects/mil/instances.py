"""Small bags, for the methods that compare or classify single instances and cannot bear a thousand to a bag."""

from collections.abc import Sequence

import numpy as np
from sklearn.decomposition import PCA

from mlworker.ml.core.arrays import Floats
from mlworker.ml.defects.mil.bags import Bag

INSTANCES = 16
DIMENSIONS = 32


def varied(patches: Floats) -> Floats:
    """INSTANCES patches, each the farthest from the mean and those before it, so that an odd one is kept."""
    lengths = np.einsum("ij,ij->i", patches, patches)
    last, gaps, chosen = patches.mean(axis=0), np.full(len(patches), np.inf), []
    for _ in range(INSTANCES):
        gaps = np.minimum(gaps, lengths - 2 * (patches @ last) + last @ last)
        chosen.append(last := patches[gaps.argmax()])
    return np.stack(chosen)


class SmallBags:
    """(bags, INSTANCES, DIMENSIONS): varied patches along their principal axes, with a mean variance of 1."""

    def fit_transform(self, bags: Sequence[Bag], *, narrowed: bool) -> Floats:
        instances = np.concatenate([varied(bag.narrowed if narrowed else bag.patches) for bag in bags])
        self._axes = PCA(min(DIMENSIONS, *instances.shape), svd_solver="covariance_eigh").fit(instances)
        self._scale = max(float(np.sqrt(self._axes.explained_variance_.mean())), 1e-6)
        return self._projected(instances)

    def transform(self, bags: Sequence[Bag]) -> Floats:
        return self._projected(np.concatenate([varied(bag.patches) for bag in bags]))

    def _projected(self, instances: Floats) -> Floats:
        return np.asarray(self._axes.transform(instances) / self._scale).reshape(
            -1, INSTANCES, self._axes.n_components_
        )
