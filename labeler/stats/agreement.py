"""Krippendorff's alpha for nominal values."""

from collections import Counter
from collections.abc import Collection, Iterable


def alpha(units: Iterable[Collection[int]]) -> float | None:
    """1 is full agreement and 0 is chance. A unit holds the values that different people gave one item.

    None where it is undefined: no item was seen twice, or only one value was ever given.
    """
    totals: Counter[int] = Counter()
    observed = 0.0
    for unit, times in Counter(map(tuple, units)).items():
        if len(unit) > 1:
            counts = Counter(unit)
            totals.update({value: times * count for value, count in counts.items()})
            observed += times * _unlike_pairs(counts) / (len(unit) - 1)
    if len(totals) < 2:
        return None
    return 1 - observed * (totals.total() - 1) / _unlike_pairs(totals)


def _unlike_pairs(counts: Counter[int]) -> int:
    return counts.total() ** 2 - sum(count**2 for count in counts.values())
