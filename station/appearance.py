"""What a project's images look like before any label: feature scales and principal directions (PCA).

It is here because the web app and the workers both use it, and neither `ml` nor the web app may import the other.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

SAMPLE = 2_000
DIRECTIONS = 48
POWER_STEPS = 2


@dataclass(frozen=True)
class Appearance:
    mean: Floats  # (width,)
    scale: Floats  # (width,)
    directions: Floats  # (width, DIRECTIONS), orthonormal, of the standardised features

    def standardise(self, features: Floats) -> Floats:
        centred = features - self.mean
        centred *= self.scale
        return centred

    def pca_features(self, standardised: Floats) -> Floats:
        """Short unit vectors whose cosine says how alike two images look."""
        projected = standardised @ self.directions
        lengths = np.sqrt(np.einsum("ij,ij->i", projected, projected))[:, None]
        return np.asarray(projected / lengths.clip(1e-12), np.float32)


def principal_directions(rows: Floats) -> tuple[Floats, Floats]:
    """Directions and their singular values, largest first, by subspace iteration (Halko, Martinsson, Tropp, 2011)."""
    width = rows.shape[1]
    basis = np.random.default_rng(0).standard_normal((width, min(DIRECTIONS, width)), dtype=np.float32)
    for _ in range(POWER_STEPS):
        basis = np.linalg.qr(rows.T @ (rows @ basis))[0]
    _, singular_values, rotation = np.linalg.svd(rows @ basis, full_matrices=False)
    return basis @ rotation.T, singular_values


def fit_appearance(sample: Floats) -> Appearance:
    mean, deviation = sample.mean(axis=0), sample.std(axis=0)
    # The floor keeps a feature that barely moves in the sample from exploding on another image.
    scale = 1 / np.maximum(deviation, 0.05 * deviation.mean() or 1)
    return Appearance(mean, scale, principal_directions((sample - mean) * scale)[0])
