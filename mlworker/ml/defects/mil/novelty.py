"""How far a patch lies from good patches: the Mahalanobis distance to the nearest of a few typical ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mlworker.ml.core.arrays import Floats
from mlworker.ml.defects.mil.bags import Bag, sample_patches

SAMPLE = 30_000
SHRINKAGE = 0.1  # Of the mean variance, added in every direction.
TYPICAL = 256
STEPS = 4


@dataclass(frozen=True)
class GoodPatches:
    mean: Floats  # (width,)
    whitening: Floats  # (width, width): good patches then vary about equally in every direction
    typical: Floats  # (count, width), whitened

    def whiten(self, patches: Floats) -> Floats:
        return np.asarray((patches - self.mean) @ self.whitening)

    def distances(self, patches: Floats) -> Floats:
        white = self.whiten(patches)
        squares = np.square(white).sum(axis=1) - 2 * _nearness(white, self.typical).max(axis=1)
        return np.asarray(np.sqrt(squares.clip(0)))


def fit_good_patches(bags: Sequence[Bag]) -> GoodPatches:
    rng = np.random.default_rng(0)
    sample = sample_patches(bags, SAMPLE, rng)
    mean = sample.mean(axis=0)
    sample -= mean
    variances, directions = np.linalg.eigh((sample.T @ sample).astype(float) / len(sample))
    whitening = (directions / np.sqrt(variances + SHRINKAGE * variances.mean() + 1e-8)).astype(np.float32)
    white = rng.permutation(sample @ whitening)
    # Lloyd's k-means. scikit-learn's would bring its OpenMP runtime into the process that holds torch's.
    typical = white[:TYPICAL]
    for _ in range(STEPS):
        members = _nearness(white, typical).argmax(axis=1)
        typical = np.stack([white[members == centre].mean(axis=0) for centre in np.unique(members)])
    return GoodPatches(mean, whitening, typical)


def _nearness(rows: Floats, centres: Floats) -> Floats:
    """Highest for the nearest centre."""
    return np.asarray(rows @ centres.T - np.square(centres).sum(axis=1) / 2)
