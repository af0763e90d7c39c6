"""Array types and small helpers that the suggestion methods share."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Ints = NDArray[np.intp]
Mask = NDArray[np.bool_]


class Columns:
    """Base of a dataclass whose fields all hold one row an image, as arrays or as further Columns."""

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(each[0].join(each) if isinstance(each[0], Columns) else np.concatenate(each) for each in columns))

    def __getitem__(self, rows: Ints) -> Self:
        return type(self)(*(column[rows] for column in vars(self).values()))

    def __setitem__(self, rows: Ints, other: Self) -> None:
        for name, column in vars(self).items():
            column[rows] = getattr(other, name)


def unit_rows(rows: Floats) -> Floats:
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
    return np.asarray(rows / np.maximum(lengths, 1e-12), dtype=np.float32)


def margin_of(logits: Floats, classes: Ints) -> Floats:
    """How far each row's class leads its best rival; negative where it trails, and 0 with no rival."""
    if logits.shape[1] == 1:
        return np.zeros(len(logits), dtype=np.float32)
    rows = np.arange(len(logits))
    rivals = logits.copy()
    rivals[rows, classes] = -np.inf
    return np.asarray(logits[rows, classes] - rivals.max(axis=1), dtype=np.float32)
