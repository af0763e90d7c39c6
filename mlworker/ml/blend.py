"""Stacking (Wolpert, 1992): one weight for each source of logits, earned on labels that the source has not seen."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import softmax

from mlworker.ml.arrays import Floats, Ints

SLIPS = 0.01  # The share of labels taken to be wrong, so that one slip cannot outweigh a hundred sure answers.
WEIGHT_PRIOR = 6.0  # Precision of the pull towards the probe alone.
OFFSET_PRIOR = 4.0
LEAST_PROBE_WEIGHT = 0.1
LEAST_TOTAL = 1.5  # Of the weights of two or more sources.
LEAST_GAIN = 1.0  # In log loss: about what one more weight gains by luck.


@dataclass(frozen=True)
class Blend:
    weights: Floats  # (sources,), the probe's first
    offsets: Floats  # (classes,)

    def __call__(self, logits: Floats) -> Floats:
        """(sources, rows, classes) -> (rows, classes)"""
        return np.asarray(np.tensordot(self.weights, logits, 1) + self.offsets)

    def surprise(self, logits: Floats, labels: Ints) -> Floats:
        """Log loss of each label."""
        return np.asarray(-np.log(_allow_slips(softmax(self(logits), axis=1))[np.arange(len(labels)), labels]))


def _allow_slips(chances: Floats) -> Floats:
    return np.asarray((1 - SLIPS) * chances + SLIPS / chances.shape[1])


def fit_blend(logits: Floats, labels: Ints, worth: Floats) -> Blend:
    """`logits` is (sources, labels, classes), each made without that label. `worth` weighs the labels."""
    sources, count, class_count = logits.shape
    rows = np.arange(count)
    prior = np.zeros(sources + class_count)
    prior[0] = 1
    precision = np.repeat([WEIGHT_PRIOR, OFFSET_PRIOR], [sources, class_count])

    def blend_of(flat: NDArray[np.float64]) -> Blend:
        return Blend(*np.split(flat.astype(np.float32), [sources]))

    def loss(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        pull = softmax(blend_of(flat)(logits), axis=1)
        own, allowed = pull[rows, labels], _allow_slips(pull)[rows, labels]
        pull[rows, labels] -= 1
        pull *= (worth * (1 - SLIPS) * own / allowed)[:, None]
        slope = np.r_[np.tensordot(logits, pull, 2), pull.sum(axis=0)]
        stray = flat - prior
        return float(-(worth * np.log(allowed)).sum(dtype=float) + precision @ stray**2 / 2), slope + precision * stray

    reach = np.inf if sources > 1 else 0  # Alone, the probe is better off with its own offsets.
    bounds = [(LEAST_PROBE_WEIGHT, None), *[(0, None)] * (sources - 1), *[(-reach, reach)] * class_count]
    return blend_of(minimize(loss, prior, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-5}).x)


def earn_blend(logits: Floats, labels: Ints, worth: Floats) -> Blend | None:
    """A blend of the probe and the other sources, if it beats the probe alone on labels that none of them saw."""
    rows = np.flatnonzero(worth)
    logits, labels, worth = logits[:, rows], labels[rows], worth[rows]
    if not len(rows):
        return None
    blend = fit_blend(logits, labels, worth)
    # Refitted on the same labels, so that the gain is the other sources' and not a better temperature's.
    gains = fit_blend(logits[:1], labels, worth).surprise(logits[:1], labels) - blend.surprise(logits, labels)
    newest = worth == 1  # A round that went wrong must not live on its forerunners' record.
    if gains @ worth <= LEAST_GAIN or gains[newest].sum() < 0:
        return None
    # Most of these labels were chosen for being hard. They tell whom to trust, but make every source look timid.
    scale = max(1, LEAST_TOTAL / float(blend.weights.sum()))
    return Blend(scale * blend.weights, scale * blend.offsets)
