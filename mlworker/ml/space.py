"""The learned space: near there means alike in what decides the class first, and in looks second."""

import numpy as np
from scipy.special import softmax

from mlworker.ml.arrays import Floats, Ints, unit_rows

LOOKS_WEIGHT = 0.3


def place(logits: Floats, looks: Floats) -> Floats:
    """Unit vectors. The cosine of the first part is the Bhattacharyya coefficient of two images' class chances."""
    return unit_rows(np.hstack([np.sqrt(softmax(logits, axis=1)), LOOKS_WEIGHT * looks]))


def even_out(logits: Floats, classes: Ints, evenness: float) -> Floats:
    """Logits for the voters. A common class crowds the border and would win every vote there, so it steps back."""
    sizes = np.bincount(classes)[classes]
    moved = logits.copy()
    moved[np.arange(len(classes)), classes] += evenness * np.log(sizes / sizes.min())
    return moved
