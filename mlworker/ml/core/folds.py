"""Folds that keep a group together, so that no label is predicted from its near-duplicates."""

import numpy as np

from mlworker.ml.core.arrays import Ints

FOLDS = 5


def deal_folds(groups: Ints, labels: Ints) -> Ints:
    """A fold for each label. Groups are dealt out in order of their rarest class, which spreads each class evenly."""
    names, group_of = np.unique(groups, return_inverse=True)
    if len(names) < FOLDS:
        # One long clip would leave nothing to learn from.
        names = group_of = np.arange(len(labels))
    rarity = np.argsort(np.argsort(np.bincount(labels), kind="stable"))[labels]
    rarest = np.full(len(names), rarity.max())
    np.minimum.at(rarest, group_of, rarity)
    turns = np.argsort(np.lexsort((-np.bincount(group_of), rarest)))
    return np.asarray(turns[group_of] % FOLDS)
