"""95% intervals for a share of images that come in groups.

Frames of one clip go wrong together, so they count for less than as many separate images. The method is
Korn and Graubard's: the exact binomial interval, on the sample size that is left after the groups' likeness
and their fewness. scipy is imported late because most web requests never need it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

TAIL = 0.025
# With no errors the likeness within groups cannot be measured. This much is assumed, and less as errors show.
ASSUMED_LIKENESS = 0.1
FEWEST_IMAGES = 30
FEWEST_GROUPS = 5


class Share(NamedTuple):
    value: float | None
    low: float
    high: float
    images: int
    groups: int
    likeness: float  # The correlation of two images of one group.

    @property
    def too_few(self) -> bool:
        return self.images < FEWEST_IMAGES or self.groups < FEWEST_GROUPS


def share(hits: NDArray[np.bool_], groups: NDArray[np.int64]) -> Share:
    if not len(hits):
        return Share(None, 0, 1, 0, 0, ASSUMED_LIKENESS)
    group_of = np.unique(groups, return_inverse=True)[1]
    sizes, found = np.bincount(group_of), np.bincount(group_of, hits)
    images, value = len(hits), float(hits.mean())
    company = float((sizes**2).sum() / images)  # The size of the group that a random image is in.
    likeness = ASSUMED_LIKENESS / (1 + int(min(np.count_nonzero(found), np.count_nonzero(sizes - found))))
    if 0 < value < 1 and company > 1 and len(sizes) > 1:
        spread = ((found - value * sizes) ** 2).sum() * len(sizes) / (len(sizes) - 1)
        likeness = min(1, max(likeness, float(spread / (images * value * (1 - value)) - 1) / (company - 1)))
    low, high = bounds(value, worth(images, len(sizes), company, likeness))
    return Share(value, low, high, images, len(sizes), likeness)


def worth(images: float, groups: float, company: float, likeness: float) -> float:
    """As how many separate images the sample counts."""
    from scipy.special import stdtrit

    if groups < 2:
        return 1
    fewness = (stdtrit(max(images, groups) - 1, 1 - TAIL) / stdtrit(groups - 1, 1 - TAIL)) ** 2
    return max(1, float(images * fewness / (1 + (company - 1) * likeness)))


def bounds(value: float, size: float, tail: float = TAIL) -> tuple[float, float]:
    """Clopper and Pearson's, for a share of `size` separate trials."""
    from scipy.special import betaincinv

    hits, misses = value * size, (1 - value) * size
    low = betaincinv(hits, misses + 1, tail) if hits else 0
    high = betaincinv(hits + 1, misses, 1 - tail) if misses else 1
    return float(low), float(high)


def chance_of_tie(gains: NDArray[np.int64], groups: NDArray[np.int64]) -> float:
    """The two-sided sign test, with a vote for each group. `gains` is 1, 0 or -1 for each image."""
    from scipy.special import bdtr

    net = np.bincount(np.unique(groups, return_inverse=True)[1], gains)
    better, worse = int((net > 0).sum()), int((net < 0).sum())
    return min(1, 2 * float(bdtr(min(better, worse), better + worse, 0.5)))
