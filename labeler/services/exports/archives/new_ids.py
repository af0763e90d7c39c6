"""From an archive's ids to this database's. An id that the archive does not hold never becomes a real one."""

from array import array
from bisect import bisect_right
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

NO_ID = -1


class NewIds:
    """One table's ids. Both sides ascend, so "newest" and "sorted by id" mean what they did."""

    def __init__(self, table: str) -> None:
        self.table = table
        self.old, self.new = array("q"), array("q")

    def add(self, old: list[int], new: list[int]) -> None:
        if any(first >= second for first, second in pairwise([*self.old[-1:], *old])):
            raise ValueError("its rows are out of order")
        self.old.extend(old)
        self.new.extend(new)

    def of(self, old: int) -> int:
        index = bisect_right(self.old, old) - 1
        if index < 0 or self.old[index] != old:
            raise ValueError(f"it refers to {self.table} {old}, which the archive does not hold")
        return self.new[index]

    def up_to(self, old: int) -> int:
        """The new id of the last row at or before `old`, which may itself have been deleted."""
        index = bisect_right(self.old, old)
        return self.new[index - 1] if index else 0

    def of_array(self, old: NDArray[Any]) -> NDArray[np.int64]:
        if not self.old:
            return np.full(old.shape, NO_ID)
        known = np.frombuffer(self.old, np.int64)
        indices = np.minimum(known.searchsorted(old), len(known) - 1)
        return np.where(known[indices] == old, np.frombuffer(self.new, np.int64)[indices], NO_ID)


Ids = dict[str, NewIds]


def in_packed(data: bytes, layout: np.dtype[Any], ids: Ids) -> bytes:
    values = np.frombuffer(data, layout).copy()
    if layout.names is None:
        return ids["image"].of_array(values).astype(layout).tobytes()
    values["image"] = ids["image"].of_array(values["image"])
    values["image_class"] = ids["imageclass"].of_array(values["image_class"])
    return values.tobytes()
