"""95% intervals for a share of images that come in groups.

Frames of one clip go wrong together, so they count for less than as many separate images. The method is
Korn and Graubard's: the exact binomial interval, on the sample size that is left after allowing for the
correlation within groups and for having few groups. scipy is imported late because most web requests never need it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

TAIL = 0.025
# With no errors the correlation within groups cannot be measured. This much is assumed, and less as errors appear.
ASSUMED_CORRELATION = 0.1
FEWEST_IMAGES = 30
FEWEST_GROUPS = 5


class Share(NamedTuple):
    value: float | None
    low: float
    high: float
    images: int
    groups: int
    correlation: float  # Intraclass: between two images of one group.

    @property
    def too_few(self) -> bool:
        return self.images < FEWEST_IMAGES or self.groups < FEWEST_GROUPS


def share(hits: NDArray[np.bool_], groups: NDArray[np.int64]) -> Share:
    if not len(hits):
        return Share(None, 0, 1, 0, 0, ASSUMED_CORRELATION)
    group_of = np.unique(groups, return_inverse=True)[1]
    sizes, group_hits = np.bincount(group_of), np.bincount(group_of, hits)
    images, value = len(hits), float(hits.mean())
    cluster_size = float((sizes**2).sum() / images)  # The size of the group that a random image is in.
    groups_with_errors = int(min(np.count_nonzero(group_hits), np.count_nonzero(sizes - group_hits)))
    correlation = ASSUMED_CORRELATION / (1 + groups_with_errors)
    if 0 < value < 1 and cluster_size > 1 and len(sizes) > 1:
        spread = ((group_hits - value * sizes) ** 2).sum() * len(sizes) / (len(sizes) - 1)
        correlation = min(1, max(correlation, float(spread / (images * value * (1 - value)) - 1) / (cluster_size - 1)))
    low, high = bounds(value, effective_size(images, len(sizes), cluster_size, correlation))
    return Share(value, low, high, images, len(sizes), correlation)


def effective_size(images: float, groups: float, cluster_size: float, correlation: float) -> float:
    """The number of independent images that would give as narrow an interval."""
    from scipy.special import stdtrit

    if groups < 2:
        return 1
    few_groups = (stdtrit(max(images, groups) - 1, 1 - TAIL) / stdtrit(groups - 1, 1 - TAIL)) ** 2
    return max(1, float(images * few_groups / (1 + (cluster_size - 1) * correlation)))


def bounds(value: float, size: float, tail: float = TAIL) -> tuple[float, float]:
    """The Clopper-Pearson interval for a share of `size` independent trials."""
    from scipy.special import betaincinv

    hits, misses = value * size, (1 - value) * size
    low = betaincinv(hits, misses + 1, tail) if hits else 0
    high = betaincinv(hits + 1, misses, 1 - tail) if misses else 1
    return float(low), float(high)


def sign_test(gains: NDArray[np.int64], groups: NDArray[np.int64]) -> tuple[int, float]:
    """The groups that gain less those that lose, and the two-sided p-value. `gains` is 1, 0 or -1 for each image."""
    from scipy.special import bdtr

    net = np.bincount(np.unique(groups, return_inverse=True)[1], gains)
    better, worse = int((net > 0).sum()), int((net < 0).sum())
    return better - worse, min(1, 2 * float(bdtr(min(better, worse), better + worse, 0.5)))
