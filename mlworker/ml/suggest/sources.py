"""Sources of logits beside the probe, such as the specialist. Each may earn a weight in the blend."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from mlworker.ml.core.arrays import Floats, Ints

ROUND_DECAY = 0.5  # Each newer round multiplies the sample weight of an older round's logits by this.
NEW_CLASS_MARGIN = 0.01  # By which a class that a round never knew trails that round's best class.


class Source(Protocol):
    def predict(self, image_ids: Ints, classes: Ints, *, held_out: bool) -> tuple[Floats, Floats]:
        """Centred logits (images, classes), and a sample weight for each image: 0 if the source has no logits for it.

        With `held_out`, logits are made without the image's own label. Those of an earlier model weigh less than 1.
        """


class SourceLogits(NamedTuple):
    logits: Floats  # (sources, images, classes)
    sample_weight: Floats  # (images,): the least that a source gives, or 1 with no sources


def predict_all(sources: Sequence[Source], image_ids: Ints, classes: Ints, *, held_out: bool = False) -> SourceLogits:
    logits = np.empty((len(sources), len(image_ids), len(classes)), np.float32)
    weights = np.empty(logits.shape[:2], np.float32)
    for index, source in enumerate(sources):
        logits[index], weights[index] = source.predict(image_ids, classes, held_out=held_out)
    return SourceLogits(logits, weights.min(axis=0, initial=1))


class Round(NamedTuple):
    image_ids: Ints  # sorted
    logits: Floats  # (images, classes)
    seen_ids: Ints  # the images whose labels this round, or an earlier one, was trained on


@dataclass(frozen=True)
class StoredRounds:
    """A Source that is trained in the background. A label is held out from the rounds that came before it."""

    rounds: Sequence[Round]  # newest first

    def predict(self, image_ids: Ints, classes: Ints, *, held_out: bool) -> tuple[Floats, Floats]:
        logits, weights = np.zeros((len(image_ids), len(classes)), np.float32), np.zeros(len(image_ids), np.float32)
        for age, past in enumerate(self.rounds if held_out else self.rounds[:1]):
            rows = np.searchsorted(past.image_ids, image_ids).clip(max=len(past.image_ids) - 1)
            usable = (past.image_ids[rows] == image_ids) & (weights == 0)
            if held_out:
                usable &= ~np.isin(image_ids, past.seen_ids)
            logits[usable], weights[usable] = past.logits[np.ix_(rows[usable], classes)], ROUND_DECAY**age
        return logits - logits.mean(axis=1, keepdims=True), weights


def remap_classes(logits: Floats, columns: Sequence[int], class_count: int) -> Floats:
    """A round's logits for the current classes. `columns` gives the current class of each column.

    Merged classes add their probabilities. A class that came later cannot be ruled out, so it nearly ties.
    """
    current = np.full((len(logits), class_count), -np.inf, dtype=np.float32)
    for old, new in enumerate(columns):
        current[:, new] = np.logaddexp(current[:, new], logits[:, old])
    return np.where(np.isfinite(current), current, current.max(axis=1, keepdims=True) - NEW_CLASS_MARGIN)
