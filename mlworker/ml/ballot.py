"""The labels as voters in one space, with what it takes to turn their vote into a suggestion."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mlworker.ml.arrays import Columns, Floats, Ints
from mlworker.ml.confidence import Calibration, signs_of
from mlworker.ml.index import Index
from mlworker.ml.vote import NOBODY, vote


@dataclass(frozen=True)
class Suggestions(Columns):
    classes: Ints  # NOBODY where no label is left to vote
    confidence: Floats
    votes: Ints
    neighbours: Ints  # (images, k) rows of the labels, padded with NOBODY
    neighbour_cosines: Floats

    @classmethod
    def blank(cls, count: int, k: int) -> Self:
        nobody, cosines = np.full((count, k), NOBODY), np.zeros((count, k), dtype=np.float32)
        return cls(np.full(count, NOBODY), np.zeros(count, np.float32), np.zeros(count, np.intp), nobody, cosines)


@dataclass(frozen=True)
class Ballot:
    index: Index  # of the voters' places
    rows: Ints  # which of the labels each voter is
    classes: Ints
    k: int
    calibration: Calibration

    def suggest(self, places: Floats, logits: Floats, barred: Ints) -> Suggestions:
        """Labels of the barred classes have no vote."""
        allowed = ~np.isin(self.classes, barred)
        if not allowed.any():
            return Suggestions.blank(len(places), self.k)
        if allowed.all():
            found = self.index.nearest(places, self.k)
        else:
            found = self.index.nearest_among(allowed, places, self.k)
        votes = vote(found, self.classes, logits.shape[1])
        near = votes.neighbours
        neighbours = np.where(near.rows == NOBODY, NOBODY, self.rows[near.rows])
        confidence = self.calibration(signs_of(votes, logits))
        return Suggestions(votes.classes, confidence, votes.votes, neighbours, near.cosines)
