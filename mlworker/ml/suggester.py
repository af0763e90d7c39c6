"""From people's labels to suggestions: the probe and the other sources shape a space, and the labels vote in it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from mlworker.ml import space
from mlworker.ml.appearance import Appearance
from mlworker.ml.arrays import Floats, Ints, Mask, margin_of, unit_rows
from mlworker.ml.blend import Blend, fit_blend
from mlworker.ml.confidence import calibrate, signs_of
from mlworker.ml.folds import FOLDS, deal_folds
from mlworker.ml.probe import balance, fit_probes
from mlworker.ml.sources import Source, unseen_logits
from mlworker.ml.vote import NOBODY, Neighbours, Votes, nearest, vote


@dataclass(frozen=True)
class Labels:
    image_ids: Ints
    features: Floats
    classes: Ints
    groups: Ints


class Suggester:
    def __init__(self, labels, appearance, sources=(), k=5):
        self.appearance, self.k = appearance, k
        self.seen, self.classes = np.unique(labels.classes, return_inverse=True)
        y, C = self.classes, len(self.seen)
        z = appearance.standardise(labels.features)
        looks = appearance.looks(z)
        folds = deal_folds(labels.groups, y)
        members = folds[:, None] != np.arange(FOLDS + 1)
        self.probes = fit_probes(z, y, members, C)
        L = np.stack([self.probes.logits(z, f) for f in range(FOLDS + 1)])
        rows = np.arange(len(y))
        oof = L[folds, rows]
        testable = np.array([np.bincount(y[members[:, f]], minlength=C) for f in range(FOLDS)])[folds, y] > 0
        self.blend = fit_blend(oof[None], y, balance(y, testable[:, None], C)[:, 0])
        self.oof = self.blend(oof[None])
        self.voters = space.place(self.blend(L[None, -1]), looks)
        signs, right = [], []
        for f in range(FOLDS):
            q = folds == f
            if not q.any() or q.all(): continue
            lg = self.blend(L[None, f]); p = space.place(lg, looks)
            v = vote(nearest(p[q], p[~q], k), y[~q], C)
            signs.append(signs_of(v, lg[q])); right.append(v.classes == y[q])
        right = np.concatenate(right)
        self.cal = calibrate(np.concatenate(signs), right, np.ones(len(right)))
