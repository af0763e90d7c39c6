"""An image as a bag of patches, and the interface of everything that learns from such bags."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mlworker.ml.core.arrays import Floats, Ints, Mask

LEVELS = 254  # A patch is a unit vector, stored in steps of 1 / LEVELS.
YES, NO, UNKNOWN = 1, 0, -1

Targets = NDArray[np.int8]  # (bags, outputs), of YES, NO and UNKNOWN


@dataclass(frozen=True)
class Bag:
    grid: NDArray[np.int8]  # (rows, columns, width)
    boxed: Mask | None = None  # (rows, columns): where a person said that the defects are

    @property
    def flat(self) -> NDArray[np.int8]:
        """(rows * columns, width)"""
        return self.grid.reshape(-1, self.grid.shape[2])

    @property
    def patches(self) -> Floats:
        return dequantise(self.flat)

    @property
    def narrowed(self) -> Floats:
        return self.patches if self.boxed is None else self.patches[self.boxed.ravel()]

    def with_boxes(self, boxes: ArrayLike) -> Self:
        """Narrowed to the patches that the boxes touch: left, top, right and bottom, as fractions of the grid."""
        rows, columns = self.grid.shape[:2]
        boxed = np.zeros((rows, columns), dtype=bool)
        for left, top, right, bottom in np.clip(boxes, 0, 1).reshape(-1, 4) * (columns, rows, columns, rows):
            if left < right and top < bottom:
                boxed[int(top) : int(np.ceil(bottom)), int(left) : int(np.ceil(right))] = True
        return type(self)(self.grid, boxed if boxed.any() else None)


class Learner(Protocol):
    def fit(self, bags: Sequence[Bag], targets: Targets, groups: Ints) -> Self:
        """An output is a kind of defect. A good image has none, and there is at least one such image."""

    def decide(self, bags: Sequence[Bag]) -> Floats:
        """(bags, outputs): above 0 where the bag shows that kind, and higher where that is surer."""


def dequantise(stored: NDArray[np.int8]) -> Floats:
    return np.multiply(stored, np.float32(1 / LEVELS), dtype=np.float32)


def classes_of(evidence: Floats | Mask) -> Ints:
    """0 for a row with nothing above 0, and otherwise its highest column, counted from 1."""
    return np.where(evidence.max(axis=1) > 0, evidence.argmax(axis=1) + 1, 0)
