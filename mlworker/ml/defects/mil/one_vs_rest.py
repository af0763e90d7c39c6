"""A support vector machine for each label, on each bag's mean patch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.svm import SVC

from mlworker.ml.core.arrays import Floats, Mask
from mlworker.ml.defects.mil.bags import Bag
from mlworker.ml.defects.mil.per_output import PerOutput, pooled

LINEAR_STRENGTH = 10  # C times the number of features, so that a linear kernel is on the scale of the other.


@dataclass
class OneVsRest(PerOutput):
    kernel: str  # rbf or linear

    def describe(self, bags: Sequence[Bag]) -> Floats:
        return pooled(bags, np.mean)

    def fit_one(self, rows: Floats, present: Mask) -> Any:
        strength = LINEAR_STRENGTH / rows.shape[1] if self.kernel == "linear" else 1
        return SVC(kernel=self.kernel, C=strength, class_weight="balanced").fit(rows, present)
