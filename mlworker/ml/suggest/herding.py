"""Uncertainty Herding (Bae, Oliveira and Sutherland, 2025): ask what covers the most doubt that no label covers yet."""

import numpy as np

from mlworker.ml.core.arrays import Floats, Ints

LABELS_AT_ONCE = 8_192  # Their cosines to a thousand images take 33 MB.


def herd(looks: Floats, doubt: Floats, labelled: Floats, count: int, radius: float) -> Ints:
    """Rows of `looks`, best first. With equal doubt everywhere, this is plain coverage of the data."""

    def likeness(cosines: Floats) -> Floats:
        return np.asarray(np.exp((cosines - 1) * np.float32(2 / radius**2)))

    alike = likeness(looks @ looks.T)
    parts = np.array_split(labelled, 1 + len(labelled) // LABELS_AT_ONCE)
    cover = likeness(np.max([(looks @ part.T).max(axis=1, initial=-1) for part in parts], axis=0))
    gains = doubt @ (alike - cover[:, None]).clip(0)
    chosen = np.empty(min(count, len(looks)), dtype=np.intp)
    for place in range(len(chosen)):
        chosen[place] = best = gains.argmax()
        helped = np.flatnonzero(alike[best] > cover)
        before, after = cover[helped, None], alike[best, helped, None]
        gains -= doubt[helped] @ (np.minimum(alike[helped], after) - before).clip(0)
        cover[helped] = after[:, 0]
        gains[best] = -np.inf
    return chosen
