"""Likely label errors: labels whose held-out prediction is another class, ranked by how far their class trails.

Wrong labels also blur the model that judges the others. So, as in confident learning (Northcutt, Jiang and
Chuang, 2021), the suspects are put aside and judged again by a probe of the rest.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from mlworker.ml.core.arrays import Ints, margin_of
from mlworker.ml.suggest.cross_fit import logits_without
from mlworker.ml.suggest.suggester import Suggester

FIRST_PASS_WEIGHT = 0.3
HARD_LABEL_MARGIN = 2.0  # A hard label must trail by this much: it is expected to surprise the model.


@dataclass(frozen=True)
class Disputes:
    rows: Ints  # of the labels, likeliest to be wrong first
    classes: Ints  # what the model would say
    doubt: NDArray[np.float64]  # from 0.5 to 1: the probability of the model's class, against the label's alone


def find_disputes(suggester: Suggester) -> Disputes:
    """A label is not disputed merely because it is the only one of its class."""
    labelled, held_out = suggester.labelled, suggester.held_out_logits
    fit, given, leeway = labelled.cross_fit, labelled.targets, HARD_LABEL_MARGIN * labelled.labels.hard
    rows = np.flatnonzero(fit.learnable & (margin_of(held_out, given) < -leeway))
    logits = held_out[rows]
    if len(rows):
        second_pass = logits_without(fit, rows, labelled.standardised, given)
        logits = FIRST_PASS_WEIGHT * logits + (1 - FIRST_PASS_WEIGHT) * second_pass
    margins = margin_of(logits, given[rows]) + leeway[rows]
    order = np.argsort(margins, kind="stable")[: np.count_nonzero(margins < 0)]
    return Disputes(rows[order], labelled.known_classes[logits[order].argmax(axis=1)], expit(-margins[order]))
