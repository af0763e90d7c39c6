"""From an archive's ids to this database's. An id that the archive did not itself bring leads nowhere."""

from array import array
from bisect import bisect_right
from typing import Any

import numpy as np
from numpy.typing import NDArray

NOWHERE = -1


class NewIds:
    """One table's ids. Both sides ascend, so "newest" and "sorted by id" mean what they did."""

    def __init__(self, table: str) -> None:
        self.table = table
        self.old, self.new = array("q"), array("q")

    def add(self, old: list[int], new: list[int]) -> None:
        if any(first >= second for first, second in zip([*self.old[-1:], *old], old[not self.old :], strict=False)):
            raise ValueError("its rows are out of order")
        self.old.extend(old)
        self.new.extend(new)

    def of(self, old: int) -> int:
        place = bisect_right(self.old, old) - 1
        if place < 0 or self.old[place] != old:
            raise ValueError(f"it refers to {self.table} {old}, which the archive does not hold")
        return self.new[place]

    def up_to(self, old: int) -> int:
        place = bisect_right(self.old, old)
        return self.new[place - 1] if place else 0

    def of_array(self, old: NDArray[Any]) -> NDArray[np.int64]:
        if not self.old:
            return np.full(old.shape, NOWHERE)
        known = np.frombuffer(self.old, np.int64)
        places = np.minimum(known.searchsorted(old), len(known) - 1)
        return np.where(known[places] == old, np.frombuffer(self.new, np.int64)[places], NOWHERE)


Ids = dict[str, NewIds]


def in_packed(data: bytes, layout: np.dtype[Any], ids: Ids) -> bytes:
    values = np.frombuffer(data, layout).copy()
    if layout.names is None:
        return ids["image"].of_array(values).astype(layout).tobytes()
    values["image"] = ids["image"].of_array(values["image"])
    values["image_class"] = ids["imageclass"].of_array(values["image_class"])
    return values.tobytes()
