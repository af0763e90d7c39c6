"""A further source of per-image logits, such as the specialist, as the rounds that it was trained in."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mlworker.ml.arrays import Floats, Ints, Mask

FADE = 0.5  # What a round's record counts for, once there is a newer round.


@dataclass(frozen=True)
class Round:
    image_ids: Ints  # sorted
    logits: Floats  # (images, classes)
    seen_ids: Ints  # the images whose labels it, or a round before it, was trained on

    def at(self, image_ids: Ints) -> tuple[Floats, Mask]:
        """Centred logits of these images, and which of them it has scored. The others get zeros."""
        rows = np.searchsorted(self.image_ids, image_ids).clip(max=len(self.image_ids) - 1)
        scored = self.image_ids[rows] == image_ids
        logits = self.logits[rows]
        return (logits - logits.mean(axis=1, keepdims=True)) * scored[:, None], scored


Source = Sequence[Round]  # Newest first.


def unseen_logits(source: Source, image_ids: Ints) -> tuple[Floats, Floats]:
    """For each label, the logits of the newest round that had not seen it, and what they count for (0 with no such round)."""
    logits = np.zeros((len(image_ids), source[0].logits.shape[1]), dtype=np.float32)
    worth = np.zeros(len(image_ids), dtype=np.float32)
    for age, past in enumerate(source):
        theirs, scored = past.at(image_ids)
        fresh = scored & (worth == 0) & ~np.isin(image_ids, past.seen_ids)
        logits[fresh], worth[fresh] = theirs[fresh], FADE**age
    return logits, worth
