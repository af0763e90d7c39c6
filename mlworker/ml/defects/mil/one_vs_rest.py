"""A support vector machine for each label, on each bag's mean patch."""

from dataclasses import dataclass
from typing import Any

from sklearn.svm import SVC

from mlworker.ml.core.arrays import Floats, Mask
from mlworker.ml.defects.mil.per_output import PerOutput

LINEAR_STRENGTH = 10  # C times the number of features, so that a linear kernel is on the scale of the rbf kernel.


@dataclass
class OneVsRest(PerOutput):
    kernel: str  # rbf or linear

    def fit_one(self, rows: Floats, present: Mask) -> Any:
        strength = LINEAR_STRENGTH / rows.shape[1] if self.kernel == "linear" else 1
        return SVC(kernel=self.kernel, C=strength, class_weight="balanced").fit(rows, present)
