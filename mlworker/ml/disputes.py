"""Labels that a model which never saw them would give another class, by normalised margin (Northcutt et al., 2021)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from mlworker.ml.arrays import Floats, Ints, Mask, margin_of


@dataclass(frozen=True)
class Disputes:
    rows: Ints  # of the labels, likeliest to be wrong first
    classes: Ints  # what the model would say
    doubt: Floats  # from 0.5 to 1


def find_disputes(held_out: Floats, labels: Ints, learnable: Mask) -> Disputes:
    """A label is not disputed merely because it is the only one of its class."""
    margins = margin_of(held_out, labels)
    rows = np.flatnonzero(learnable & (margins < 0))
    rows = rows[np.argsort(margins[rows], kind="stable")]
    doubt = (1 - margin_of(softmax(held_out[rows].astype(float), axis=1), labels[rows])) / 2
    return Disputes(rows, held_out[rows].argmax(axis=1), doubt)
