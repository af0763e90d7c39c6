"""How good a classifier's answers are. Classes are indexes; a share with nothing to count is None."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labeler.stats import intervals
from station.verdicts import SURE

CURVE_POINTS = 200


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


def measure(
    truth: NDArray[np.intp],
    predicted: NDArray[np.intp],
    groups: NDArray[np.int64],
    names: Sequence[str],
    pass_index: int | None,
) -> dict[str, Any]:
    """`summarise`, with F0.5, an interval for each figure, and the names of those that rest on too few."""
    summary = summarise(confusion(truth, predicted, len(names)), names, pass_index)
    right = truth == predicted
    judged = np.union1d(truth, predicted).tolist() if pass_index is None else [pass_index]
    precisions = [intervals.share(right[predicted == index], groups[predicted == index]) for index in judged]
    recalls = [intervals.share(right[truth == index], groups[truth == index]) for index in judged]
    # A row for each class: the value, then its bounds. F rises with both, so their bounds give safe ones for it.
    precision, recall = (
        np.array([(one.value or 0, one.low, one.high) for one in shares]).reshape(-1, 3)
        for shares in (precisions, recalls)
    )
    by_class = {
        "precision": precision,
        "recall": recall,
        "f1": _f(precision, recall, 1),
        "f05": _f(precision, recall, 0.5),
    }
    means = {name: rows.mean(axis=0).tolist() if judged else [0, 0, 1] for name, rows in by_class.items()}

    whole = {"accuracy": intervals.share(right, groups)}
    rests_on: dict[str, Sequence[intervals.Share]]
    if pass_index is None:
        rests_on = dict.fromkeys(by_class, (whole["accuracy"],))
    else:
        bad = truth != pass_index
        whole["escape_rate"] = intervals.share(predicted[bad] == pass_index, groups[bad])
        both = (*precisions, *recalls)
        rests_on = {"precision": both[:1], "recall": both[1:], "f1": both, "f05": both}
    return summary | {
        "f05": None if summary["f1"] is None else means["f05"][0],
        "groups": whole["accuracy"].groups,
        "intervals": {name: [one.low, one.high] for name, one in whole.items()}
        | {name: mean[1:] for name, mean in means.items()},
        "too_few": [name for name, one in whole.items() if one.too_few]
        + [name for name, shares in rests_on.items() if any(one.too_few for one in shares)],
    }


def _f(precision: NDArray[np.float64], recall: NDArray[np.float64], beta: float) -> NDArray[np.float64]:
    return (1 + beta**2) * precision * recall / np.maximum(beta**2 * precision + recall, 1e-12)


def precision_recall(wanted: NDArray[np.bool_], scores: NDArray[np.float32]) -> dict[str, Any]:
    """The curve as (recall, precision) points, and its average precision."""
    if not wanted.any():
        return {"points": [], "average_precision": None}
    order = np.argsort(-scores, kind="stable")
    ends = np.flatnonzero(np.diff(scores[order], append=-1))  # Equal scores pass or fail together.
    found = wanted[order].cumsum()[ends]
    recall, precision = found / wanted.sum(), found / (ends + 1)
    # Evenly along the curve's length, since a good model's whole story is in one corner.
    along = np.cumsum(np.abs(np.diff(recall, prepend=0)) + np.abs(np.diff(precision, prepend=precision[0])))
    kept = np.unique(np.searchsorted(along, np.linspace(0, along[-1], CURVE_POINTS)))
    return {
        "points": np.column_stack([recall, precision])[kept].round(4).tolist(),
        "average_precision": float(np.diff(recall, prepend=0) @ precision),
    }


def pass_threshold(bad_scores: NDArray[np.float32], max_escape_rate: float) -> float:
    """The least probability to pass at which a new bad image escapes with a chance of at most `max_escape_rate`.

    A new bad image is as likely to rank anywhere among these, so it beats the k-th highest k times in n + 1.
    With too few to vouch for `max_escape_rate`, it stops them all and is no lower than by default.
    """
    rank = min(math.floor(max_escape_rate * (len(bad_scores) + 1) + 1e-9), len(bad_scores))
    stopped = np.sort(bad_scores)[-max(rank, 1)]
    return max(float(np.nextafter(stopped, np.float32(2))), 0.5 if rank else SURE)


def _share(part: Any, whole: Any) -> float | None:
    return float(part / whole) if whole else None
