"""How much of the labels a vote must search. Exact search costs images times labels, so large projects search less."""

import numpy as np

from mlworker.ml.core.arrays import Floats, Ints
from mlworker.ml.suggest.suggester import Suggester

MOST_EXACT_PAIRS = 500_000_000  # Of an image and a label: about a second's search.
MOST_EXACT_LABELS = 2_000  # With so few, finding the cells costs about what it saves.
PROBES = (8, 16, 32, 64)  # Past these, exact search is as quick.
TRIALS = 4_000
MOST_DIFFERING = 0.002  # Of the trials. With 0.5% differing in truth, so few are seen once in 500 times.


def worth_cutting(image_count: int, label_count: int) -> bool:
    return label_count > MOST_EXACT_LABELS and image_count * label_count > MOST_EXACT_PAIRS


def cut(suggester: Suggester, image_ids: Ints, features: Floats) -> int | None:
    """Search the fewest cells with which these random images get the exact votes: the class, and how many chose it.

    Returns that number. None: no number did, and the search stays exact.
    """
    exact = suggester.suggest(image_ids, features, {}).suggestions
    for probes in PROBES:
        _probe(suggester, probes)
        found = suggester.suggest(image_ids, features, {}).suggestions
        if np.mean((found.classes != exact.classes) | (found.votes != exact.votes)) <= MOST_DIFFERING:
            return probes
    _probe(suggester, None)
    return None


def _probe(suggester: Suggester, cells: int | None) -> None:
    for index in suggester.indexes:
        index.probes = cells
