"""Bag of words (Csurka et al., 2004): logistic regression on how many of a bag's patches fall in each k-means cell."""

from collections.abc import Sequence

import numpy as np
from sklearn.cluster import KMeans

from mlworker.ml.core.arrays import Floats
from mlworker.ml.defects.mil.bags import Bag
from mlworker.ml.defects.mil.instances import farthest_points
from mlworker.ml.defects.mil.per_output import PerOutput

WORDS = 100
PATCHES_A_WORD = 10  # At least, so a small sample gets fewer words.
MOST_BAGS = 300  # That the words are learned from.


class BagOfWords(PerOutput):
    def prepare(self, bags: Sequence[Bag]) -> Floats:
        # Among patches drawn at random, a defect would be too rare to get a word.
        chosen = np.random.default_rng(0).permutation(len(bags))[:MOST_BAGS]
        sample = np.unique(np.concatenate([farthest_points(bags[row].narrowed) for row in chosen]), axis=0)
        word_count = max(1, min(WORDS, len(sample) // PATCHES_A_WORD))
        self._words = KMeans(word_count, n_init=1, max_iter=20, random_state=0).fit(sample)
        return self.describe(bags)

    def describe(self, bags: Sequence[Bag]) -> Floats:
        counts = np.array([np.bincount(self._words.predict(bag.patches), minlength=WORDS) for bag in bags])
        return np.asarray(np.sqrt(counts / counts.sum(axis=1, keepdims=True)), dtype=np.float32)
