"""Label propagation (Zhu and Ghahramani, 2002) on each bag's mean patch, given 30% of the labels."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.semi_supervised import LabelPropagation

from mlworker.ml.core.arrays import Floats, Mask
from mlworker.ml.defects.mil.bags import Bag
from mlworker.ml.defects.mil.per_output import PerOutput, pooled

LABELLED = 0.3
NEIGHBOURS = 7
SHARPNESS = 8  # Two typical standardised rows then weigh exp(-16) to each other.
HIDDEN = -1


@dataclass
class Propagation(PerOutput):
    kernel: str  # knn or rbf

    def describe(self, bags: Sequence[Bag]) -> Floats:
        return pooled(bags, np.mean)

    def fit_one(self, rows: Floats, present: Mask) -> Any:
        rng, labels = np.random.default_rng(0), np.full(len(rows), HIDDEN)
        for side in (False, True):
            members = rng.permutation(np.flatnonzero(present == side))
            labels[members[: int(np.ceil(LABELLED * len(members)))]] = side
        model = LabelPropagation(self.kernel, gamma=SHARPNESS / rows.shape[1], n_neighbors=min(NEIGHBOURS, len(rows)))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return model.fit(rows.astype(float), labels)

    def decide_one(self, model: Any, rows: Floats) -> Floats:
        with np.errstate(invalid="ignore"):  # A row that no label reaches has no chances.
            return np.asarray(np.nan_to_num(model.predict_proba(rows.astype(float))[:, 1]) - 0.5)
