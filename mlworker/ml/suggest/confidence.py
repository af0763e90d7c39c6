"""Confidence: the probability that a suggestion is right, by logistic regression on held-out votes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from mlworker.ml.core.arrays import Floats, Mask, margin_of
from mlworker.ml.suggest.blend import LABEL_NOISE
from mlworker.ml.suggest.vote import Votes

# The weights of margin, share of the vote, cosine and offset have a Gaussian prior: the margin is the log odds.
PRIOR = np.array([1.0, 0, 0, 0])
PRECISION = np.array([10.0, 2, 2, 4])
BOUNDS = [(0.05, None), (0, None), (0, None), (None, None)]
SHARE_SCALE, COSINE_SCALE = 2, 20  # They bring both to about the range of the margin.
ENOUGH_VOTES, EARLY_CEILING = 100, 0.984  # Fewer held-out votes cannot back a claim of 99 in 100.


def vote_features(votes: Votes, logits: Floats) -> Floats:
    """(rows, 3): the logits' margin, the share of the vote, and the mean cosine."""
    share = votes.votes / votes.neighbour_count
    return np.column_stack([margin_of(logits, votes.classes), share, votes.cosine]).astype(np.float32)


def unanimous_vote_features(logits: Floats) -> Floats:
    """As if all the neighbours agreed with the logits. It saves the search where only an estimate is wanted."""
    ones = np.ones(len(logits), dtype=np.float32)
    return np.column_stack([margin_of(logits, logits.argmax(axis=1)), ones, ones])


def _design_matrix(features: Floats) -> Floats:
    margin, share, cosine = features.T
    return np.column_stack([margin, SHARE_SCALE * (share - 1), COSINE_SCALE * (cosine - 1), np.ones_like(margin)])


@dataclass(frozen=True)
class Calibration:
    weights: NDArray[np.float64]
    vote_count: int  # The held-out votes that it was fitted on.
    error: float  # The share of those that were wrong.

    def __call__(self, features: Floats) -> Floats:
        # However clean, n held-out votes cannot show an error rate much under 1 / n (Jeffreys' rule).
        ceiling = min(1 - 0.5 / (self.vote_count + 1), 1 if self.vote_count >= ENOUGH_VOTES else EARLY_CEILING)
        return np.asarray(expit(_design_matrix(features) @ self.weights) * ceiling, dtype=np.float32)


def calibrate(features: Floats, right: Mask, sample_weight: Floats) -> Calibration:
    """No weight is negative, so a wider margin, more votes or a higher cosine never lowers the confidence."""
    terms = _design_matrix(features) * np.where(right, 1.0, -1.0)[:, None]

    def loss_and_gradient(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        probability = expit(terms @ weights)
        noisy = (1 - LABEL_NOISE) * probability + LABEL_NOISE / 2
        gradient = -(sample_weight * (1 - LABEL_NOISE) * probability * (1 - probability) / noisy) @ terms
        shift = weights - PRIOR
        penalty = PRECISION @ shift**2 / 2
        return float(-sample_weight @ np.log(noisy) + penalty), gradient + PRECISION * shift

    weights = minimize(loss_and_gradient, PRIOR, jac=True, method="L-BFGS-B", bounds=BOUNDS).x
    return Calibration(weights, len(right), int((~right).sum()) / max(len(right), 1))
