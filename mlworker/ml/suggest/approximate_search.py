"""Exact search costs images times labels, so a large project searches only some cells of the index."""

import numpy as np

from mlworker.ml.core.arrays import Floats, Ints
from mlworker.ml.suggest.suggester import Suggester

MAX_EXACT_PAIRS = 500_000_000  # Of an image and a label: about a second's search.
MAX_EXACT_LABELS = 2_000  # With so few, finding the cells costs about what it saves.
NPROBES = (8, 16, 32, 64)  # Cells searched for each image. Past these, exact search is as quick.
TUNING_IMAGES = 4_000
MAX_DIFFERING = 0.002  # Of the tuning images. A search that gets 0.5% of all votes wrong passes once in 500 times.


def is_worthwhile(image_count: int, label_count: int) -> bool:
    return label_count > MAX_EXACT_LABELS and image_count * label_count > MAX_EXACT_PAIRS


def tune(suggester: Suggester, image_ids: Ints, features: Floats) -> int | None:
    """Set and return the lowest nprobe at which these random images get exact search's class and count of votes.

    None: no value did, and the search stays exact.
    """
    exact = suggester.suggest(image_ids, features, {}).suggestions
    for nprobe in NPROBES:
        suggester.set_nprobe(nprobe)
        found = suggester.suggest(image_ids, features, {}).suggestions
        if np.mean((found.classes != exact.classes) | (found.votes != exact.votes)) <= MAX_DIFFERING:
            return nprobe
    suggester.set_nprobe(None)
    return None
