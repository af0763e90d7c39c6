"""MIMLBoost (Zhou and Zhang, 2006): each pair of a bag and a label is a bag of its own, and MIBoosting learns those.

The weak learner is a small tree on single instances, each of which is given its pair's answer. Its first question is
which label is meant, so it is kept as one tree for each label. A leaf answers with its mean, so that the many
instances that show nothing do not outweigh the few that show a defect.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize_scalar
from sklearn.tree import DecisionTreeRegressor

from mlworker.ml.core.arrays import Floats, Ints
from mlworker.ml.defects.mil.bags import NO, YES, Bag, Targets
from mlworker.ml.defects.mil.instances import INSTANCES, SmallBags

ROUNDS = 25
DEPTH = 2
SMALLEST_LEAF = 0.01
MOST_BAGS = 200  # Drawn by weight for each tree.
LARGEST_ALPHA = 30.0  # Alpha is a round's weight in the ensemble.


class MimlBoost:
    def fit(self, bags: Sequence[Bag], targets: Targets, groups: Ints) -> Self:
        self._small = SmallBags()
        small, rng = self._small.fit_transform(bags, narrowed=True), np.random.default_rng(0)
        yes, no = targets == YES, targets == NO
        signs = yes.astype(int) - no
        # Both answers start with the same weight. Otherwise the first tree says "no" to all, and boosting stops.
        weights = yes / yes.sum(axis=0).clip(1) + no / no.sum(axis=0).clip(1)
        self._rounds: list[tuple[float, list[Any]]] = []
        for _ in range(ROUNDS):
            weights /= weights.sum()
            trees = [_grow(small, *label, rng) for label in zip(signs.T, weights.T + 1e-12, strict=True)]
            wrong = -signs * _mean_answers(trees, small)  # 2e - 1, for the expected share e of wrong instances.
            alpha = minimize_scalar(_cost, args=(weights, wrong), bounds=(0, LARGEST_ALPHA)).x
            self._rounds.append((alpha, trees))
            weights *= np.exp(alpha * wrong)
        return self

    def decide(self, bags: Sequence[Bag]) -> Floats:
        small = self._small.transform(bags)
        return np.asarray(sum(alpha * _mean_answers(trees, small) for alpha, trees in self._rounds), dtype=np.float32)


def _grow(small: Floats, signs: Ints, weights: Floats, rng: np.random.Generator) -> Any:
    drawn, counts = np.unique(rng.choice(len(small), MOST_BAGS, p=weights / weights.sum()), return_counts=True)
    tree = DecisionTreeRegressor(max_depth=DEPTH, min_weight_fraction_leaf=SMALLEST_LEAF, random_state=0)
    return tree.fit(np.concatenate(small[drawn]), signs[drawn].repeat(INSTANCES), counts.repeat(INSTANCES))


def _mean_answers(trees: list[Any], small: Floats) -> Floats:
    """(bags, labels), from -1 to 1."""
    instances = small.reshape(-1, small.shape[2])
    return np.column_stack([tree.predict(instances).reshape(len(small), -1).mean(axis=1) for tree in trees])


def _cost(alpha: float, weights: Floats, wrong: Floats) -> float:
    return float(np.sum(weights * np.exp(alpha * wrong)))
