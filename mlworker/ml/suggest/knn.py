"""A k-nearest-neighbour classifier in the space that one blend shapes, with calibrated confidence."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mlworker.ml.core.arrays import Columns, Floats, Ints
from mlworker.ml.core.folds import FOLDS
from mlworker.ml.suggest.blend import Blend
from mlworker.ml.suggest.confidence import Calibration, calibrate, vote_features
from mlworker.ml.suggest.cross_fit import ALL_FOLDS
from mlworker.ml.suggest.index import Index
from mlworker.ml.suggest.labelled_set import LabelledSet
from mlworker.ml.suggest.sources import SourceLogits
from mlworker.ml.suggest.space import balance_classes
from mlworker.ml.suggest.vote import MISSING, nearest, vote

CALIBRATION_SAMPLE = 2_000  # Enough held-out votes to fit the confidence's four weights.
HARD_LABEL_WEIGHT = 0.03  # In calibration: a hard label says little about everyday images.


@dataclass(frozen=True)
class Suggestions(Columns):
    classes: Ints  # MISSING where no label is left to vote
    confidence: Floats
    votes: Ints
    neighbours: Ints  # (images, k) rows of the labels, padded with MISSING
    neighbour_cosines: Floats

    @classmethod
    def blank(cls, count: int, k: int) -> Self:
        rows, cosines = np.full((count, k), MISSING), np.zeros((count, k), dtype=np.float32)
        return cls(np.full(count, MISSING), np.zeros(count, np.float32), np.zeros(count, np.intp), rows, cosines)


@dataclass(frozen=True)
class Knn:
    blend: Blend
    index: Index
    label_rows: Ints  # which label each row of the index is
    targets: Ints  # of the rows of the index
    k: int
    calibration: Calibration

    def suggest(self, points: Floats, logits: Floats, excluded: Ints) -> Suggestions:
        """Labels whose target is in `excluded` have no vote."""
        allowed = ~np.isin(self.targets, excluded)
        if not allowed.any():
            return Suggestions.blank(len(points), self.k)
        index, k = self.index, self.k
        found = index.nearest(points, k) if allowed.all() else index.nearest_among(allowed, points, k)
        votes = vote(found, self.targets, logits.shape[1])
        near = votes.neighbours
        neighbours = np.where(near.rows == MISSING, MISSING, self.label_rows[near.rows])
        confidence = self.calibration(vote_features(votes, logits))
        return Suggestions(votes.classes, confidence, votes.votes, neighbours, near.cosines)


def fit_knn(labelled: LabelledSet, blend: Blend, current: SourceLogits, held_out: SourceLogits, k: int) -> Knn:
    """Calibrated by cross-validation: each fold's labels are voted on in a space that was made without them.

    `current` and `held_out` are the other sources' logits for the labels, made with and without each label.
    """
    targets, fit, scored = labelled.targets, labelled.cross_fit, current.sample_weight > 0

    def blended(probe: int, sources: SourceLogits, rows: Ints) -> Floats:
        return blend(np.concatenate([fit.logits[None, probe, rows], sources.logits[:, rows]]))

    def neighbour_points(probe: int, rows: Ints) -> Floats:
        logits = blended(probe, current, rows)
        return labelled.points(balance_classes(logits, targets[rows], labelled.evenness), rows)

    sample = np.random.default_rng(0).permutation(np.flatnonzero(held_out.sample_weight))[:CALIBRATION_SAMPLE]
    features, predicted = np.zeros((len(sample), 3), np.float32), np.full(len(sample), MISSING)
    for fold in range(FOLDS):
        in_fold, neighbours = fit.folds[sample] == fold, np.flatnonzero(scored & (fit.folds != fold))
        if in_fold.any() and len(neighbours):
            logits = blended(fold, held_out, sample[in_fold])
            near = nearest(labelled.points(logits, sample[in_fold]), neighbour_points(fold, neighbours), k)
            votes = vote(near, targets[neighbours], len(labelled.known_classes))
            features[in_fold], predicted[in_fold] = vote_features(votes, logits), votes.classes

    voted = predicted != MISSING
    sample_weight = (held_out.sample_weight * np.where(labelled.labels.hard, HARD_LABEL_WEIGHT, 1)).astype(np.float32)
    calibration = calibrate(features[voted], predicted[voted] == targets[sample[voted]], sample_weight[sample[voted]])
    rows = np.flatnonzero(scored)
    return Knn(blend, Index(neighbour_points(ALL_FOLDS, rows)), rows, targets[rows], k, calibration)
