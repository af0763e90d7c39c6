"""The probe: class-balanced multinomial logistic regression on standardised features."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve_triangular
from scipy.optimize import minimize

from mlworker.ml.core.arrays import Floats, Ints, Mask
from station.appearance import principal_directions

STRENGTH = 80  # scikit-learn's C, times the number of features.
STEPS = 40
TYPICAL_CURVATURE = 0.1  # Of one label's loss, p (1 - p).
OFFSET_SCALE = 10  # The offset is the weight of a constant feature, so large that its penalty hardly counts.


@dataclass(frozen=True)
class Probes:
    """Several probes over the same features, such as one for each fold."""

    weights: Floats  # (width + 1, probes, classes); the last row is the offset's

    def logits(self, features: Floats, probe: int) -> Floats:
        weights = np.ascontiguousarray(self.weights[:, probe])
        return np.asarray(features @ weights[:-1] + OFFSET_SCALE * weights[-1])

    def all_logits(self, features: Floats) -> Floats:
        """(probes, rows, classes)"""
        flat = self.weights.reshape(len(self.weights), -1)
        logits = features @ flat[:-1] + OFFSET_SCALE * flat[-1]
        return np.asarray(logits.reshape(len(features), *self.weights.shape[1:]).transpose(1, 0, 2))


def balance(labels: Ints, members: Mask, class_count: int, evenness: float) -> Floats:
    """Weights for `members` (labels, probes). At evenness 1 all classes weigh the same; at 0, all labels do."""
    sizes = np.stack([np.bincount(labels[column], minlength=class_count) for column in members.T], axis=1)
    even = sizes.sum(axis=0) / np.count_nonzero(sizes, axis=0).clip(1)
    return np.asarray(members * (even / sizes.clip(1))[labels] ** evenness, dtype=np.float32)


def fit_probes(features: Floats, labels: Ints, members: Mask, class_count: int, evenness: float = 1) -> Probes:
    """One probe for each column of `members` (labels, probes), solved together: a step reads the features once."""
    count, probes = members.shape
    padded = np.column_stack([features, np.full(count, OFFSET_SCALE, dtype=np.float32)])
    sample_weights = STRENGTH / features.shape[1] * balance(labels, members, class_count, evenness).T
    if count < padded.shape[1]:
        # The solution lies in the span of the labels, where there are fewer weights to find.
        gram = (padded @ padded.T).astype(float)
        root = np.linalg.cholesky(gram + 1e-4 * gram.diagonal().mean() * np.eye(count))
        inner = _solve(root.astype(np.float32), labels, sample_weights, class_count)
        weights = padded.T @ solve_triangular(root.T, inner).astype(np.float32)
    else:
        weights = _solve(padded, labels, sample_weights, class_count)
    return Probes(weights.reshape(-1, probes, class_count))


def _solve(features: Floats, labels: Ints, sample_weights: Floats, class_count: int) -> Floats:
    probes, count = sample_weights.shape
    rows = np.arange(count)
    # A few directions hold most of the spread and make the loss a narrow valley. Searching with them
    # squeezed finds the same minimum in under half the steps.
    directions, singular_values = principal_directions(features)
    curvature = 1 + TYPICAL_CURVATURE * sample_weights.mean() * singular_values**2
    squeeze = directions * (1 - np.sqrt(curvature[-1] / curvature))

    def squeezed(vectors: NDArray[np.floating]) -> Floats:
        each = vectors.astype(np.float32).reshape(probes * class_count, -1)
        return np.asarray(each - each @ directions @ squeeze.T)

    def loss(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        weights = squeezed(flat)
        # Classes come before labels: NumPy reduces a short last axis slowly.
        logits = (features @ weights.T).T.reshape(probes, class_count, count).copy()
        logits -= logits.max(axis=1, keepdims=True)
        residuals = np.exp(logits.clip(-30))
        total = residuals.sum(axis=1)
        cross_entropy = np.log(total) - logits[:, labels, rows]
        residuals *= (sample_weights / total)[:, None]
        residuals[:, labels, rows] -= sample_weights
        gradient = squeezed(residuals.reshape(-1, count) @ features + weights)
        value = (sample_weights * cross_entropy).sum(dtype=float) + np.square(weights).sum(dtype=float) / 2
        return float(value), gradient.ravel().astype(float)

    start = np.zeros(probes * class_count * features.shape[1])
    found = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": STEPS, "ftol": 1e-4, "maxcor": 6})
    return squeezed(found.x).T
