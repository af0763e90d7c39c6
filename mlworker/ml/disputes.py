"""Labels that a model which never saw them would give another class, ranked by how far the label's class trails."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from mlworker.ml.arrays import Floats, Ints, Mask, margin_of


@dataclass(frozen=True)
class Disputes:
    rows: Ints  # of the labels, likeliest to be wrong first
    classes: Ints  # what the model would say
    doubt: Floats  # from 0.5 to 1: the chance of the model's class, were it that or the label's


def find_disputes(held_out: Floats, labels: Ints, learnable: Mask) -> Disputes:
    """A label is not disputed merely because it is the only one of its class."""
    margins = margin_of(held_out, labels)
    rows = np.flatnonzero(learnable & (margins < 0))
    rows = rows[np.argsort(margins[rows], kind="stable")]
    return Disputes(rows, held_out[rows].argmax(axis=1), expit(-margins[rows].astype(float)))
