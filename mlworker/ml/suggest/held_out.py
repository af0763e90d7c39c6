"""The cross-validated error of the vote, by which encodings are compared."""

import numpy as np

from mlworker.ml.core.arrays import Floats, Ints
from mlworker.ml.suggest.labelled_set import Labels
from mlworker.ml.suggest.suggester import fit_suggester
from station.appearance import SAMPLE, fit_appearance


def held_out_error(features: Floats, classes: Ints, groups: Ints, k: int) -> float:
    """The share of the labels that a vote without their group gets wrong. It needs two labels."""
    count = len(classes)
    appearance = fit_appearance(features[np.random.default_rng(0).permutation(count)[:SAMPLE]])
    labels = Labels(np.arange(count), features, classes, groups, np.zeros(count, dtype=bool), len(set(classes)))
    return fit_suggester(labels, appearance, k=k).probe_knn.calibration.error
