"""A further source of per-image logits, such as the specialist, as the rounds that it was trained in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mlworker.ml.arrays import Floats, Ints, Mask

FADE = 0.5  # What a round's record counts for, once there is a newer round.


@dataclass(frozen=True)
class Round:
    image_ids: Ints  # sorted
    logits: Floats  # (images, classes)
    seen_ids: Ints  # the images whose labels it, or a round before it, was trained on

    def of_classes(self, classes: Ints) -> Self:
        return replace(self, logits=self.logits[:, classes])

    def at(self, image_ids: Ints) -> tuple[Floats, Mask]:
        """Centred logits of these images, and which of them it has scored. The others get zeros."""
        rows = np.searchsorted(self.image_ids, image_ids).clip(max=len(self.image_ids) - 1)
        scored = self.image_ids[rows] == image_ids
        logits = self.logits[rows]
        return (logits - logits.mean(axis=1, keepdims=True)) * scored[:, None], scored


Source = Sequence[Round]  # Newest first.


def regroup(logits: Floats, columns: Sequence[int], class_count: int) -> Floats:
    """Logits by today's classes, given which of them each column now is.

    Merged classes add their chances. The source cannot rule out a class that came later, so that one all but ties.
    """
    today = np.full((len(logits), class_count), -np.inf, dtype=np.float32)
    for old, new in enumerate(columns):
        today[:, new] = np.logaddexp(today[:, new], logits[:, old])
    return np.where(np.isfinite(today), today, today.max(axis=1, keepdims=True) - 0.01)


def newest_logits(sources: Sequence[Source], image_ids: Ints) -> tuple[Floats, Mask]:
    """(sources, images, classes), and which images every source has scored."""
    logits, scored = zip(*(source[0].at(image_ids) for source in sources), strict=True)
    return np.stack(logits), np.all(scored, axis=0)


def unseen_logits(sources: Sequence[Source], image_ids: Ints) -> tuple[Floats, Floats]:
    """For each label, each source's logits from its newest round that had not seen it.

    Also what the label is worth as evidence: 1 for the newest rounds, less for older ones, 0 if all have seen it.
    """
    logits = np.zeros((len(sources), len(image_ids), sources[0][0].logits.shape[1]), dtype=np.float32)
    worth = np.zeros(logits.shape[:2], dtype=np.float32)
    for index, source in enumerate(sources):
        for age, past in enumerate(source):
            theirs, scored = past.at(image_ids)
            fresh = scored & (worth[index] == 0) & ~np.isin(image_ids, past.seen_ids)
            logits[index, fresh], worth[index, fresh] = theirs[fresh], FADE**age
    return logits, worth.min(axis=0)
