"""Confidence: the chance that a suggestion is right, by logistic regression on votes taken without the label."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from mlworker.ml.core.arrays import Floats, Mask, margin_of
from mlworker.ml.suggest.blend import LABEL_NOISE
from mlworker.ml.suggest.vote import Votes

# Margin, share of the vote, cosine and offset. Until the labels say otherwise, the margin is the log odds.
PRIOR = np.array([1.0, 0, 0, 0])
PRECISION = np.array([10.0, 2, 2, 4])
ENOUGH_TRIALS, EARLY_CEILING = 100, 0.984  # Fewer trials cannot back a claim of 99 in 100.


def vote_features(votes: Votes, logits: Floats) -> Floats:
    """(rows, 3): the logits' margin, the share of the vote, and the mean cosine."""
    columns = [margin_of(logits, votes.classes), votes.votes / votes.voters, votes.cosine]
    return np.column_stack(columns).astype(np.float32)


def unanimous_vote_features(logits: Floats) -> Floats:
    """As if all the neighbours agreed with the logits. It saves the search where only an estimate is wanted."""
    ones = np.ones(len(logits), dtype=np.float32)
    return np.column_stack([margin_of(logits, logits.argmax(axis=1)), ones, ones])


def _terms(features: Floats) -> Floats:
    margin, share, cosine = features.T
    return np.column_stack([margin, 2 * (share - 1), 20 * (cosine - 1), np.ones_like(margin)])


@dataclass(frozen=True)
class Calibration:
    weights: NDArray[np.float64]
    trials: int
    trial_error: float

    def __call__(self, features: Floats) -> Floats:
        # However clean, n trials cannot show an error rate much under 1 / n (Jeffreys' rule).
        ceiling = min(1 - 0.5 / (self.trials + 1), 1 if self.trials >= ENOUGH_TRIALS else EARLY_CEILING)
        return np.asarray(expit(_terms(features) @ self.weights) * ceiling, dtype=np.float32)


def calibrate(features: Floats, right: Mask, sample_weight: Floats) -> Calibration:
    """No weight is negative, so a wider margin, more votes or a higher cosine never lowers the confidence."""
    terms = _terms(features) * np.where(right, 1.0, -1.0)[:, None]

    def loss(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        chance = expit(terms @ weights)
        noisy = (1 - LABEL_NOISE) * chance + LABEL_NOISE / 2
        gradient = -(sample_weight * (1 - LABEL_NOISE) * chance * (1 - chance) / noisy) @ terms
        shift = weights - PRIOR
        penalty = PRECISION @ shift**2 / 2
        return float(-sample_weight @ np.log(noisy) + penalty), gradient + PRECISION * shift

    bounds = [(0.05, None), (0, None), (0, None), (None, None)]
    weights = minimize(loss, PRIOR, jac=True, method="L-BFGS-B", bounds=bounds).x
    return Calibration(weights, len(right), int((~right).sum()) / max(len(right), 1))
