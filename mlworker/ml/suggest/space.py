"""The learned space: class probabilities count most towards a cosine, and appearance comes second."""

import numpy as np
from scipy.special import softmax

from mlworker.ml.core.arrays import Floats, Ints, unit_rows

PCA_WEIGHT = 0.3


def points(logits: Floats, pca_features: Floats) -> Floats:
    """Unit vectors. The cosine of the first part is the Bhattacharyya coefficient of two images' probabilities."""
    return unit_rows(np.hstack([np.sqrt(softmax(logits, axis=1)), PCA_WEIGHT * pca_features]))


def balance_classes(logits: Floats, classes: Ints, evenness: float) -> Floats:
    """Logits that move the labels of a common class away from the border, where they would win every vote."""
    sizes = np.bincount(classes)[classes]
    moved = logits.copy()
    moved[np.arange(len(classes)), classes] += evenness * np.log(sizes / sizes.min())
    return moved
