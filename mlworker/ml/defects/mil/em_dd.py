"""EM-DD (Zhang and Goldman, 2001): the point that is near an instance of every defective bag and of no other.

Each round takes every bag's nearest instance, and fits the point and each feature's scale to those instances.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from sklearn.preprocessing import FunctionTransformer

from mlworker.ml.core.arrays import Floats, Mask
from mlworker.ml.defects.mil.bags import Bag
from mlworker.ml.defects.mil.instances import SmallBags
from mlworker.ml.defects.mil.per_output import PerOutput

STARTING_BAGS = 3  # Every instance of these is tried as the first point.
STARTS_FOLLOWED = 3
ROUNDS = 6
STEPS = 20

Doubles = NDArray[np.float64]


class Concept(NamedTuple):
    point: Doubles
    scales: Doubles

    def distances(self, instances: Floats) -> Doubles:
        """Minus the log of each instance's probability to be the concept."""
        return np.asarray(np.square(instances - self.point) @ np.square(self.scales) + 1e-9)


class EmDd(PerOutput):
    scaler_class = FunctionTransformer  # The identity: small bags are scaled already.

    def prepare(self, bags: Sequence[Bag]) -> Floats:
        self._small = SmallBags()
        return self._small.fit_transform(bags, narrowed=True)

    def describe(self, bags: Sequence[Bag]) -> Floats:
        return self._small.transform(bags)

    def fit_one(self, rows: Floats, present: Mask) -> tuple[Concept, float]:
        return _search(rows, present)

    def decide_one(self, model: tuple[Concept, float], rows: Floats) -> Floats:
        concept, threshold = model
        return np.asarray(threshold - concept.distances(rows).min(axis=1))


def _search(bags: Floats, present: Mask) -> tuple[Concept, float]:
    """The densest concept, and the distance within which it makes the fewest mistakes."""

    def loss(concept: Concept) -> float:
        return _loss(concept.distances(bags).min(axis=1), present)[0]

    width = bags.shape[2]
    points = np.random.default_rng(0).permutation(bags[present])[:STARTING_BAGS].reshape(-1, width)
    starts = sorted((Concept(point.astype(float), np.full(width, width**-0.5)) for point in points), key=loss)
    concept = min((_refine(start, bags, present) for start in starts[:STARTS_FOLLOWED]), key=loss)
    distances = concept.distances(bags).min(axis=1)
    order = np.argsort(distances)
    best = int(np.cumsum(np.where(present[order], 1, -1))[:-1].argmax())
    return concept, float(distances[order[best : best + 2]].mean())


def _refine(concept: Concept, bags: Floats, present: Mask) -> Concept:
    def objective(flat: Doubles, nearest: Floats) -> tuple[float, Doubles]:
        point, scales = trial = Concept(*np.split(flat, 2))
        value, gradient = _loss(trial.distances(nearest), present)
        offsets = nearest - point
        return value, np.r_[-2 * scales**2 * (gradient @ offsets), 2 * scales * (gradient @ offsets**2)]

    for _ in range(ROUNDS):
        nearest = bags[np.arange(len(bags)), concept.distances(bags).argmin(axis=1)]
        found = minimize(objective, np.hstack(concept), (nearest,), "L-BFGS-B", jac=True, options={"maxiter": STEPS})
        concept = Concept(*np.split(found.x, 2))
    return concept


def _loss(distances: Doubles, present: Mask) -> tuple[float, Doubles]:
    """Minus the log of the diverse density, and its gradient with respect to the distances."""
    missed = -np.expm1(-distances)
    return float(np.where(present, distances, -np.log(missed)).sum()), np.where(present, 1, 1 - 1 / missed)
