"""How good a classifier's answers are. Classes are indexes; a share with nothing to count is None."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

SURE = 0.7  # Under this probability a verdict is `unsure`, unless an operating point says otherwise.


def sure(probabilities: NDArray[np.float32], thresholds: NDArray[np.float64]) -> NDArray[np.bool_]:
    """For each image, whether its likeliest class reaches that class's threshold."""
    return np.asarray(probabilities.max(axis=1) >= thresholds[probabilities.argmax(axis=1)])


def confusion(truth: NDArray[np.intp], predicted: NDArray[np.intp], class_count: int) -> NDArray[np.intp]:
    """Counts, with a row for each true class and a column for each predicted one."""
    return np.bincount(truth * class_count + predicted, minlength=class_count**2).reshape(class_count, class_count)


def summarise(matrix: NDArray[np.intp], names: Sequence[str], pass_index: int | None) -> dict[str, Any]:
    """Precision, recall and F1 are the pass class's if there is one, or else means over the classes that occur."""
    right, actual, called = matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0)
    per_class = [
        {
            "precision": _share(right[index], called[index]),
            "recall": _share(right[index], actual[index]),
            "f1": _share(2 * right[index], actual[index] + called[index]),
        }
        for index in range(len(names))
    ]
    summary: dict[str, Any] = {"images": int(matrix.sum()), "accuracy": _share(right.sum(), matrix.sum())}
    if pass_index is None:
        occurring = [row for row in per_class if row["f1"] is not None]
        for name in ("precision", "recall", "f1"):
            summary[name] = _share(sum(row[name] or 0 for row in occurring), len(occurring))
        summary |= {"bad_images": None, "escapes": None, "escape_rate": None}
    else:
        bad, escapes = int(matrix.sum() - actual[pass_index]), int(called[pass_index] - right[pass_index])
        summary |= per_class[pass_index] | {"bad_images": bad, "escapes": escapes, "escape_rate": _share(escapes, bad)}
    classes = [{"name": name, "images": int(n), **row} for name, n, row in zip(names, actual, per_class, strict=True)]
    return summary | {"classes": classes, "confusion": matrix.tolist()}


def _share(part: Any, whole: Any) -> float | None:
    return float(part / whole) if whole else None
