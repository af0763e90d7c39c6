"""The learned space: near there means alike in what decides the class first, and in looks second."""

import numpy as np
from scipy.special import softmax

from mlworker.ml.arrays import Floats, unit_rows

TEMPERATURE = 1.0
LABEL_PULL = 0
LOOKS_WEIGHT = 0.3


def place(logits: Floats, looks: Floats) -> Floats:
    """Unit vectors. Logits alone would put every image of a two-class project on one of two points."""
    return unit_rows(np.hstack([np.sqrt(softmax(logits / TEMPERATURE, axis=1)), LOOKS_WEIGHT * looks]))
