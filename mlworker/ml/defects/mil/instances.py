"""Small bags, for the methods that compare or classify single instances and are too slow for a thousand to a bag."""

from collections.abc import Sequence

import numpy as np
from sklearn.decomposition import PCA

from mlworker.ml.core.arrays import Floats
from mlworker.ml.defects.mil.bags import Bag

INSTANCES = 16
DIMENSIONS = 32


def farthest_points(patches: Floats) -> Floats:
    """Farthest-point sampling of INSTANCES patches. It starts from the mean, so that an outlier is kept."""
    squared_lengths = np.einsum("ij,ij->i", patches, patches)
    last, distances, chosen = patches.mean(axis=0), np.full(len(patches), np.inf), []
    for _ in range(INSTANCES):
        distances = np.minimum(distances, squared_lengths - 2 * (patches @ last) + last @ last)
        chosen.append(last := patches[distances.argmax()])
    return np.stack(chosen)


class SmallBags:
    """(bags, INSTANCES, DIMENSIONS): sampled patches along their principal axes, with a mean variance of 1."""

    def fit_transform(self, bags: Sequence[Bag], *, narrowed: bool) -> Floats:
        instances = np.concatenate([farthest_points(bag.narrowed if narrowed else bag.patches) for bag in bags])
        self._pca = PCA(min(DIMENSIONS, *instances.shape), svd_solver="covariance_eigh").fit(instances)
        self._scale = max(float(np.sqrt(self._pca.explained_variance_.mean())), 1e-6)
        return self._projected(instances)

    def transform(self, bags: Sequence[Bag]) -> Floats:
        return self._projected(np.concatenate([farthest_points(bag.patches) for bag in bags]))

    def _projected(self, instances: Floats) -> Floats:
        projected = self._pca.transform(instances) / self._scale
        return np.asarray(projected.reshape(-1, INSTANCES, self._pca.n_components_))
