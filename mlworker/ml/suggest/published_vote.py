"""The published ViT-KNN recipe, as a baseline: random labels and a 3-neighbour vote on plain features."""

import numpy as np

from mlworker.ml.core.arrays import Floats, Ints, unit_rows

LABELLED_SHARE = 0.32
MAX_COUNTED = 5_000  # Errors are counted on a uniform sample of the rest.


def published_error(vectors: Floats, truth: Ints, label_count: int, seed: int) -> float:
    """The share of the unlabelled images that the recipe gets wrong. The nearest neighbour breaks a tie."""
    order = np.random.default_rng(seed).permutation(len(truth))
    labelled, rest = order[:label_count], order[label_count:][:MAX_COUNTED]
    cosines = unit_rows(vectors[rest]) @ unit_rows(vectors[labelled]).T
    neighbour_classes = []
    for _ in range(3):
        closest = cosines.argmax(axis=1)
        neighbour_classes.append(truth[labelled[closest]])
        cosines[np.arange(len(rest)), closest] = -np.inf
    first, second, third = neighbour_classes
    return float(np.mean(np.where(second == third, second, first) != truth[rest]))
