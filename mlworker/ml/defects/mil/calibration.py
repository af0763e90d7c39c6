"""From scorers' outputs to log odds, by logistic regression on scores of groups that the scorers never saw."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax

from mlworker.ml.core.arrays import Floats, Ints, Mask

SLOPE_PRIOR = 0.3  # The precision of a Gaussian prior, centred on the scorer's own scale.
OFFSET_PRIOR = 0.01
LEAST_SLOPE = 0.05  # A map must never be turned upside down.


@dataclass(frozen=True)
class Calibration:
    slopes: Floats  # (outputs, scorers)
    offsets: Floats  # (outputs,)

    def __call__(self, scores: Floats) -> Floats:
        """(scorers, n) -> (outputs, n)"""
        return np.asarray(self.slopes @ scores + self.offsets[:, None])


def calibrate(scores: Floats, classes: Ints, uses: Mask) -> Calibration:
    """The log odds of classes 1, 2... against class 0, from `scores` (bags, scorers).

    `uses` (outputs, scorers) says which scorers each output may use.
    """
    outputs, rows = len(uses), np.arange(len(classes))
    prior = np.r_[(uses / uses.sum(axis=1, keepdims=True))[uses], np.zeros(outputs)]
    precision = np.repeat([SLOPE_PRIOR, OFFSET_PRIOR], [uses.sum(), outputs])

    def unpacked(flat: NDArray[np.float64]) -> Calibration:
        slopes = np.zeros(uses.shape, dtype=np.float32)
        slopes[uses] = flat[:-outputs]
        return Calibration(slopes, flat[-outputs:].astype(np.float32))

    def loss(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        logs = log_softmax(np.vstack([np.zeros(len(rows)), unpacked(flat)(scores.T)]), axis=0)
        errors = np.exp(logs)
        errors[classes, rows] -= 1
        from_prior = flat - prior
        gradient = np.r_[(errors[1:] @ scores)[uses], errors[1:].sum(axis=1)] + precision * from_prior
        return float(precision @ from_prior**2 / 2 - logs[classes, rows].sum()), gradient

    bounds = [(LEAST_SLOPE, None)] * int(uses.sum()) + [(None, None)] * outputs
    return unpacked(minimize(loss, prior, jac=True, method="L-BFGS-B", bounds=bounds).x)
