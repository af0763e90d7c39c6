"""The k-nearest-neighbour majority vote by cosine, and FAISS's exact search."""

from dataclasses import dataclass

import faiss
import numpy as np

from mlworker.ml.core.arrays import Floats, Ints

MISSING = -1  # No neighbour or no class, as FAISS pads. NumPy would read it as the last row, so it is always masked.


@dataclass(frozen=True)
class Neighbours:
    rows: Ints  # (queries, k), nearest first
    cosines: Floats  # (queries, k)


@dataclass(frozen=True)
class Votes:
    classes: Ints  # (queries,)
    votes: Ints  # how many neighbours are of that class
    cosine: Floats  # their mean cosine
    neighbours: Neighbours  # those that voted, padded with MISSING

    @property
    def neighbour_count(self) -> Ints:
        return np.asarray((self.neighbours.rows != MISSING).sum(axis=1))


def nearest(queries: Floats, labelled: Floats, k: int) -> Neighbours:
    """Both arrays hold rows of unit length, so the inner product is the cosine."""
    cosines, rows = faiss.knn(queries, labelled, k, metric=faiss.METRIC_INNER_PRODUCT)
    return Neighbours(rows, np.where(rows == MISSING, 0, cosines))


def vote(neighbours: Neighbours, labels: Ints, class_count: int) -> Votes:
    """Majority class of each row's neighbours; the higher summed cosine breaks a tie.

    A class with m labels could never win among 2m or more neighbours, so where the nearest
    neighbour is of such a class only the nearest 2m - 1 vote.
    """
    queries, k = neighbours.rows.shape
    neighbour_classes = labels[neighbours.rows]
    max_voting = 2 * np.bincount(labels, minlength=class_count)[neighbour_classes[:, :1]] - 1
    voting = (neighbours.rows != MISSING) & (np.arange(k) < max_voting)
    cosines = np.where(voting, neighbours.cosines, 0)

    bins = (np.arange(queries)[:, None] * class_count + neighbour_classes).ravel()
    counts, sums = (
        np.bincount(bins, weights.ravel(), queries * class_count).reshape(queries, class_count)
        for weights in (voting, cosines)
    )
    classes = np.where(counts == counts.max(axis=1, keepdims=True), sums, -np.inf).argmax(axis=1)
    won = np.arange(queries), classes
    return Votes(
        classes=classes,
        votes=counts[won].astype(np.intp),
        cosine=(sums[won] / counts[won]).clip(-1, 1).astype(np.float32),
        neighbours=Neighbours(np.where(voting, neighbours.rows, MISSING), cosines),
    )
