"""How far a patch lies from good patches: the Mahalanobis distance to the nearest of a few k-means centres."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mlworker.ml.core.arrays import Floats
from mlworker.ml.defects.mil.bags import Bag, dequantise

SAMPLE = 30_000  # Patches.
SHRINKAGE = 0.1  # Of the mean variance, added in every direction.
CENTRES = 256
K_MEANS_STEPS = 4


@dataclass(frozen=True)
class GoodPatches:
    mean: Floats  # (width,)
    whitening: Floats  # (width, width): good patches then vary about equally in every direction
    centres: Floats  # (count, width), whitened

    def whiten(self, patches: Floats) -> Floats:
        return np.asarray((patches - self.mean) @ self.whitening)

    def distances(self, patches: Floats) -> Floats:
        whitened = self.whiten(patches)
        squares = np.square(whitened).sum(axis=1) - 2 * _nearness(whitened, self.centres).max(axis=1)
        return np.asarray(np.sqrt(squares.clip(0)))


def fit_good_patches(bags: Sequence[Bag]) -> GoodPatches:
    rng = np.random.default_rng(0)
    per_bag = math.ceil(SAMPLE / len(bags))
    drawn = [bag.flat[rng.choice(len(bag.flat), min(per_bag, len(bag.flat)), replace=False)] for bag in bags]
    sample = dequantise(np.concatenate(drawn))
    mean = sample.mean(axis=0)
    sample -= mean
    variances, directions = np.linalg.eigh((sample.T @ sample).astype(float) / len(sample))
    whitening = (directions / np.sqrt(variances + SHRINKAGE * variances.mean() + 1e-8)).astype(np.float32)
    whitened = rng.permutation(sample @ whitening)
    # Lloyd's k-means. scikit-learn's would bring its OpenMP runtime into the process that holds torch's.
    centres = whitened[:CENTRES]
    for _ in range(K_MEANS_STEPS):
        members = _nearness(whitened, centres).argmax(axis=1)
        centres = np.stack([whitened[members == centre].mean(axis=0) for centre in np.unique(members)])
    return GoodPatches(mean, whitening, centres)


def _nearness(rows: Floats, centres: Floats) -> Floats:
    """Highest for the nearest centre."""
    return np.asarray(rows @ centres.T - np.square(centres).sum(axis=1) / 2)
