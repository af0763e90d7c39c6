"""What the classic methods share: one two-class model for each output, on one row for each bag."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from mlworker.ml.core.arrays import Floats, Ints, Mask
from mlworker.ml.defects.mil.bags import NO, UNKNOWN, YES, Bag, Targets


class PerOutput:
    """Logistic regression on each bag's standardised mean patch. A method overrides the steps in which it differs."""

    scaler_class = StandardScaler

    def prepare(self, bags: Sequence[Bag]) -> Floats:
        """Learn whatever `describe` needs, and describe these bags."""
        return self.describe(bags)

    def describe(self, bags: Sequence[Bag]) -> Floats:
        return pooled(bags, np.mean)

    def fit_one(self, rows: Floats, present: Mask) -> Any:
        return LogisticRegression(class_weight="balanced", max_iter=1000).fit(rows, present)

    def decide_one(self, model: Any, rows: Floats) -> Floats:
        return np.asarray(model.decision_function(rows))

    def fit(self, bags: Sequence[Bag], targets: Targets, groups: Ints) -> Self:
        self._scaler = self.scaler_class()
        rows = self._scaler.fit_transform(self.prepare(bags))
        self._models = [
            self.fit_one(rows[column != UNKNOWN], column[column != UNKNOWN] == YES) if {YES, NO} <= {*column} else None
            for column in targets.T
        ]
        return self

    def decide(self, bags: Sequence[Bag]) -> Floats:
        rows, never = self._scaler.transform(self.describe(bags)), np.full(len(bags), -1)
        columns = [never if model is None else self.decide_one(model, rows) for model in self._models]
        return np.column_stack(columns).astype(np.float32)


def pooled(bags: Sequence[Bag], *poolings: Any) -> Floats:
    """Each bag as one row: these reductions of its patches, side by side."""
    return np.array([np.hstack([each(bag.grid, axis=(0, 1)) for each in poolings]) for bag in bags], np.float32)
