"""How well a set of vectors serves the labels, by suggestions for groups that were held out."""

import numpy as np

from mlworker.ml.core.appearance import SAMPLE, fit_appearance
from mlworker.ml.core.arrays import Floats, Ints
from mlworker.ml.suggest.labelled_set import Labels
from mlworker.ml.suggest.suggester import fit_suggester


def held_out_error(features: Floats, labels: Ints, groups: Ints, k: int = 5) -> float:
    """The share of the labels that a vote without their group gets wrong. It needs two labels."""
    features, count = features.astype(np.float32), len(labels)
    appearance = fit_appearance(features[np.random.default_rng(0).permutation(count)[:SAMPLE]])
    everyday = Labels(np.arange(count), features, labels, groups, np.zeros(count, dtype=bool), len(set(labels)))
    return fit_suggester(everyday, appearance, k=k).probe_knn.calibration.trial_error
