"""Label propagation (Zhu and Ghahramani, 2002) on each bag's mean patch, given 30% of the labels."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.semi_supervised import LabelPropagation

from mlworker.ml.core.arrays import Floats, Mask
from mlworker.ml.defects.mil.per_output import PerOutput

LABELLED_SHARE = 0.3
NEIGHBOURS = 7
SHARPNESS = 8  # Two typical standardised rows then weigh exp(-16) to each other.
UNLABELLED = -1  # As scikit-learn marks it.


@dataclass
class Propagation(PerOutput):
    kernel: str  # knn or rbf

    def fit_one(self, rows: Floats, present: Mask) -> Any:
        rng, labels = np.random.default_rng(0), np.full(len(rows), UNLABELLED)
        for side in (False, True):
            members = rng.permutation(np.flatnonzero(present == side))
            labels[members[: int(np.ceil(LABELLED_SHARE * len(members)))]] = side
        model = LabelPropagation(self.kernel, gamma=SHARPNESS / rows.shape[1], n_neighbors=min(NEIGHBOURS, len(rows)))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return model.fit(rows.astype(float), labels)

    def decide_one(self, model: Any, rows: Floats) -> Floats:
        with np.errstate(invalid="ignore"):  # A row that no label reaches has NaN for its probabilities.
            return np.asarray(np.nan_to_num(model.predict_proba(rows.astype(float))[:, 1]) - 0.5)
