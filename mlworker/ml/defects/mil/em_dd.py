"""EM-DD (Zhang and Goldman, 2001): the point that is near an instance of every defective bag and of no other.

Each bag's nearest instance stands for it, the point and each feature's scale are fitted to those, and that repeats.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from mlworker.ml.core.arrays import Floats, Ints, Mask
from mlworker.ml.defects.mil.bags import UNKNOWN, YES, Bag, Targets
from mlworker.ml.defects.mil.instances import SmallBags
from mlworker.ml.defects.mil.per_output import has_both

STARTING_BAGS = 3  # Every instance of these is tried as the first point.
STARTS_FOLLOWED = 3
ROUNDS = 6
STEPS = 20

Doubles = NDArray[np.float64]


class Concept(NamedTuple):
    point: Doubles
    scales: Doubles

    def gaps(self, instances: Floats) -> Doubles:
        """Minus the log of each instance's chance to be the concept."""
        return np.asarray(np.square(instances - self.point) @ np.square(self.scales) + 1e-9)


class EmDd:
    def fit(self, bags: Sequence[Bag], targets: Targets, groups: Ints) -> Self:
        self._small = SmallBags()
        small = self._small.fit_transform(bags, narrowed=True)
        self._found = [
            _search(small[column != UNKNOWN], column[column != UNKNOWN] == YES) if has_both(column) else None
            for column in targets.T
        ]
        return self

    def decide(self, bags: Sequence[Bag]) -> Floats:
        small, never = self._small.transform(bags), np.full(len(bags), -1)
        columns = [found[1] - found[0].gaps(small).min(axis=1) if found else never for found in self._found]
        return np.column_stack(columns).astype(np.float32)


def _search(bags: Floats, present: Mask) -> tuple[Concept, float]:
    """The densest concept, and the gap within which it makes the fewest mistakes."""

    def surprise(concept: Concept) -> float:
        return _surprise(concept.gaps(bags).min(axis=1), present)[0]

    width = bags.shape[2]
    points = np.random.default_rng(0).permutation(bags[present])[:STARTING_BAGS].reshape(-1, width)
    starts = sorted((Concept(point.astype(float), np.full(width, width**-0.5)) for point in points), key=surprise)
    concept = min((_climb(start, bags, present) for start in starts[:STARTS_FOLLOWED]), key=surprise)
    gaps = concept.gaps(bags).min(axis=1)
    order = np.argsort(gaps)
    best = int(np.cumsum(np.where(present[order], 1, -1))[:-1].argmax())
    return concept, float(gaps[order[best : best + 2]].mean())


def _climb(concept: Concept, bags: Floats, present: Mask) -> Concept:
    def loss(flat: Doubles, nearest: Floats) -> tuple[float, Doubles]:
        point, scales = trial = Concept(*np.split(flat, 2))
        value, pull = _surprise(trial.gaps(nearest), present)
        apart = nearest - point
        return value, np.r_[-2 * scales**2 * (pull @ apart), 2 * scales * (pull @ apart**2)]

    for _ in range(ROUNDS):
        nearest = bags[np.arange(len(bags)), concept.gaps(bags).argmin(axis=1)]
        found = minimize(loss, np.hstack(concept), (nearest,), "L-BFGS-B", jac=True, options={"maxiter": STEPS})
        concept = Concept(*np.split(found.x, 2))
    return concept


def _surprise(gaps: Doubles, present: Mask) -> tuple[float, Doubles]:
    """Minus the log of the diverse density, and its slope in each gap."""
    missed = -np.expm1(-gaps)
    return float(np.where(present, gaps, -np.log(missed)).sum()), np.where(present, 1, 1 - 1 / missed)
