"""The one rule that turns a model's outputs into verdicts, on the line and in every score that describes it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

SURE = 0.7  # Under this probability a verdict is `unsure`, unless an operating point says otherwise.
UNFAMILIAR = 1.0  # Above this novelty a verdict is `unfamiliar`.


class Rule(NamedTuple):
    pass_index: int | None = None
    pass_threshold: float = SURE


class Verdicts(NamedTuple):
    """Each is [images]."""

    likeliest: NDArray[np.intp]
    confidence: NDArray[np.float64]
    unfamiliar: NDArray[np.bool_]
    sure: NDArray[np.bool_]  # The verdict is the likeliest class. Otherwise it is `unfamiliar` or `unsure`.
    passed: NDArray[np.bool_]


def decide(probabilities: NDArray[np.float32], novelty: NDArray[np.float32] | None, rule: Rule) -> Verdicts:
    """`probabilities` are [images, classes]. `novelty` is [images], or None if the model makes no check.

    An output that is not a number never passes.
    """
    finite = np.nan_to_num(probabilities, posinf=0)
    likeliest, confidence = finite.argmax(axis=1), finite.max(axis=1).astype(np.float64).clip(0, 1)
    unfamiliar = np.zeros(len(finite), bool) if novelty is None else ~(novelty <= UNFAMILIAR)
    is_pass_class = likeliest == (-1 if rule.pass_index is None else rule.pass_index)
    sure = ~unfamiliar & (confidence >= np.where(is_pass_class, rule.pass_threshold, SURE))
    return Verdicts(likeliest, confidence, unfamiliar, sure, sure & is_pass_class)
