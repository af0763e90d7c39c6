"""What the classic methods share: one two-class model for each output, on one row for each bag."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.preprocessing import StandardScaler

from mlworker.ml.core.arrays import Floats, Ints, Mask
from mlworker.ml.defects.mil.bags import UNKNOWN, YES, Bag, Targets


class PerOutput:
    """One against the rest. A subclass gives `describe` and `fit_one`; by default its rows are standardised."""

    def prepare(self, bags: Sequence[Bag]) -> Floats:
        """Learn whatever `describe` needs, and describe these bags."""
        return self.describe(bags)

    def describe(self, bags: Sequence[Bag]) -> Floats:
        raise NotImplementedError

    def fit_one(self, rows: Floats, present: Mask) -> Any:
        raise NotImplementedError

    def decide_one(self, model: Any, rows: Floats) -> Floats:
        return np.asarray(model.decision_function(rows))

    def fit(self, bags: Sequence[Bag], targets: Targets, groups: Ints) -> Self:
        self._scaler = StandardScaler()
        rows = self._scaler.fit_transform(self.prepare(bags))
        self._models = [
            self.fit_one(rows[column != UNKNOWN], column[column != UNKNOWN] == YES) if has_both(column) else None
            for column in targets.T
        ]
        return self

    def decide(self, bags: Sequence[Bag]) -> Floats:
        rows, never = self._scaler.transform(self.describe(bags)), np.full(len(bags), -1)
        columns = [never if model is None else self.decide_one(model, rows) for model in self._models]
        return np.column_stack(columns).astype(np.float32)


def has_both(column: Targets) -> bool:
    return len(np.unique(column[column != UNKNOWN])) == 2


def pooled(bags: Sequence[Bag], *poolings: Any) -> Floats:
    """Each bag as one row: these reductions of its patches, side by side."""
    return np.array([np.hstack([each(bag.grid, axis=(0, 1)) for each in poolings]) for bag in bags], np.float32)
