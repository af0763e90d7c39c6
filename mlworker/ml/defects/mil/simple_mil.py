"""SimpleMIL: logistic regression on each feature's minimum, average or maximum over a bag, or on both extremes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlworker.ml.core.arrays import Floats
from mlworker.ml.defects.mil.bags import Bag
from mlworker.ml.defects.mil.per_output import PerOutput, pooled

POOLINGS: dict[str, list[Any]] = {"min": [np.min], "average": [np.mean], "max": [np.max], "extreme": [np.min, np.max]}


@dataclass
class SimpleMil(PerOutput):
    pooling: str

    def describe(self, bags: Sequence[Bag]) -> Floats:
        return pooled(bags, *POOLINGS[self.pooling])
