"""From scorers' outputs to log odds, by logistic regression on scores of groups that the scorers never saw."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax

from mlworker.ml.core.arrays import Floats, Ints, Mask

SLOPE_PRIOR = 0.3  # Precision of the pull towards the scorer's own scale.
OFFSET_PRIOR = 0.01
LEAST_SLOPE = 0.05  # A map must never be turned upside down.


@dataclass(frozen=True)
class Calibration:
    slopes: Floats  # (outputs, scorers)
    offsets: Floats  # (outputs,)

    def __call__(self, scores: Floats) -> Floats:
        """(scorers, n) -> (outputs, n)"""
        return np.asarray(self.slopes @ scores + self.offsets[:, None])


def calibrate(scores: Floats, classes: Ints, reads: Mask) -> Calibration:
    """The odds of classes 1, 2... against class 0. `scores` is (bags, scorers); `reads` is (outputs, scorers)."""
    outputs, rows = len(reads), np.arange(len(classes))
    prior = np.r_[(reads / reads.sum(axis=1, keepdims=True))[reads], np.zeros(outputs)]
    precision = np.repeat([SLOPE_PRIOR, OFFSET_PRIOR], [reads.sum(), outputs])

    def unpacked(flat: NDArray[np.float64]) -> Calibration:
        slopes = np.zeros(reads.shape, dtype=np.float32)
        slopes[reads] = flat[:-outputs]
        return Calibration(slopes, flat[-outputs:].astype(np.float32))

    def loss(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        logs = log_softmax(np.vstack([np.zeros(len(rows)), unpacked(flat)(scores.T)]), axis=0)
        pull = np.exp(logs)
        pull[classes, rows] -= 1
        stray = flat - prior
        slope = np.r_[(pull[1:] @ scores)[reads], pull[1:].sum(axis=1)] + precision * stray
        return float(precision @ stray**2 / 2 - logs[classes, rows].sum()), slope

    bounds = [(LEAST_SLOPE, None)] * int(reads.sum()) + [(None, None)] * outputs
    return unpacked(minimize(loss, prior, jac=True, method="L-BFGS-B", bounds=bounds).x)
