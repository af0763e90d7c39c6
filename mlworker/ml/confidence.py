"""Confidence: the chance that a suggestion is right, by logistic regression on votes taken without the label."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from mlworker.ml.arrays import Floats, Mask, margin_of
from mlworker.ml.blend import SLIPS
from mlworker.ml.vote import Votes

# Margin, share of the vote, cosine and offset. Until the labels say otherwise, the margin is the log odds.
PRIOR = np.array([1.0, 0, 0, 0])
PRECISION = np.array([10.0, 2, 2, 4])
ENOUGH_TRIALS, EARLY_CEILING = 100, 0.984  # Fewer trials cannot back a claim of 99 in 100.


def signs_of(votes: Votes, logits: Floats) -> Floats:
    """(rows, 3): what confidence is read from."""
    return np.column_stack([margin_of(logits, votes.classes), votes.votes / votes.voters, votes.cosine]).astype(
        np.float32
    )


def signs_without_a_vote(logits: Floats) -> Floats:
    """As if all the neighbours agreed with the logits. It saves the search where only an estimate is wanted."""
    ones = np.ones(len(logits), dtype=np.float32)
    return np.column_stack([margin_of(logits, logits.argmax(axis=1)), ones, ones])


def _terms(signs: Floats) -> Floats:
    margin, share, cosine = signs.T
    return np.column_stack([margin, 2 * (share - 1), 20 * (cosine - 1), np.ones_like(margin)])


@dataclass(frozen=True)
class Calibration:
    weights: NDArray[np.float64]
    trials: int
    trial_error: float

    def __call__(self, signs: Floats) -> Floats:
        # However clean, n trials cannot show an error rate much under 1 / n (Jeffreys' rule).
        ceiling = min(1 - 0.5 / (self.trials + 1), 1 if self.trials >= ENOUGH_TRIALS else EARLY_CEILING)
        return np.asarray(expit(_terms(signs) @ self.weights) * ceiling, dtype=np.float32)


def calibrate(signs: Floats, right: Mask, worth: Floats) -> Calibration:
    """No weight is negative, so a wider margin, more votes or a higher cosine never lowers the confidence."""
    terms = _terms(signs) * np.where(right, 1.0, -1.0)[:, None]

    def loss(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        chance = expit(terms @ weights)
        allowed = (1 - SLIPS) * chance + SLIPS / 2
        slope = -(worth * (1 - SLIPS) * chance * (1 - chance) / allowed) @ terms
        stray = weights - PRIOR
        return float(-worth @ np.log(allowed) + PRECISION @ stray**2 / 2), slope + PRECISION * stray

    bounds = [(0.05, None), (0, None), (0, None), (None, None)]
    weights = minimize(loss, PRIOR, jac=True, method="L-BFGS-B", bounds=bounds).x
    return Calibration(weights, len(right), int((~right).sum()) / max(len(right), 1))
