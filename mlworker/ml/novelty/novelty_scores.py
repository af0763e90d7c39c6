"""Six scores of how unlike the labelled images an image is. Higher is stranger.

They read the frozen features: the learned space keeps only what tells the known classes apart.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import entr, logsumexp, softmax

from mlworker.ml.core.arrays import Floats, Ints, unit_rows
from mlworker.ml.core.probe import OFFSET_SCALE, fit_probes

NEIGHBOURHOOD = 20
REACH = (0.5, 2.0)  # Against the median. Duplicates must still vouch for something, and an oddity not for everything.
SHRINKAGE = 0.7
TINY = np.float32(1e-6)

Reading = Literal["cosine", "distance", "entropy", "top", "energy"]


def view_of(features: Floats) -> Floats:
    """(rows, width / 4): the class token and the mean patch token, in equal parts and at unit length."""
    width = features.shape[1] // 4
    return unit_rows(unit_rows(features[:, :width]) + unit_rows(features[:, width : 2 * width]))


@dataclass(frozen=True)
class Score:
    """It places a view by a linear map, makes a row of logits or of negated distances, and reads one number off."""

    reading: Reading
    mapping: Floats  # (width, width)
    weights: Floats  # (width, anchors)
    offsets: Floats  # (anchors,)

    def __call__(self, views: Floats) -> Floats:
        places = views @ self.mapping
        table = (unit_rows(places) if self.reading == "cosine" else places) @ self.weights
        table += self.offsets
        # Chances crowd at zero. Their logarithms spread out, so that a threshold can be set by their spread.
        match self.reading:
            case "cosine":
                return np.asarray(-table.max(axis=1))
            case "distance":
                return np.asarray(np.square(places).sum(axis=1) - table.max(axis=1))
            case "entropy":
                return np.asarray(np.log(entr(softmax(table, axis=1)).sum(axis=1) + TINY))
            case "top":
                return np.asarray(np.log(1 - softmax(table, axis=1).max(axis=1) + TINY))
            case "energy":
                return np.asarray(-logsumexp(table, axis=1))


def nearest_neighbour(views: Floats, classes: Ints) -> Score:
    """The cosine distance to the nearest label after whitening. It counts for less where the labels lie far apart."""
    whitening, count = _whitening(views, classes), min(NEIGHBOURHOOD + 1, len(views))
    places = unit_rows(views @ whitening)
    sparseness = np.partition(1 - places @ places.T, count - 1, axis=1)[:, :count].mean(axis=1).clip(TINY)
    reach = np.sqrt(sparseness / np.median(sparseness)).clip(*REACH)
    return Score("cosine", whitening, places.T / reach, -1 / reach)


def mahalanobis(views: Floats, classes: Ints) -> Score:
    """The squared distance to the nearest centroid after whitening."""
    return _to_centroids("distance", views, classes, _whitening(views, classes))


def centroid_entropy(views: Floats, classes: Ints) -> Score:
    """The entropy of the softmax of the negated squared distances to the centroids, in halves of a class's spread."""
    spread = np.square(views - _centroids(views, classes)[classes]).sum(axis=1).mean() + TINY
    return _to_centroids("entropy", views, classes, np.eye(views.shape[1], dtype=np.float32) * np.sqrt(2 / spread))


def of_logits(reading: Reading, views: Floats, classes: Ints) -> Score:
    """From a logistic regression of its own on the standardised views."""
    centre, scale = views.mean(axis=0), 1 / (views.std(axis=0) + np.sqrt(TINY))
    everyone = np.ones((len(views), 1), dtype=bool)
    fitted = fit_probes((views - centre) * scale, classes, everyone, int(classes.max()) + 1).weights[:, 0]
    return Score(reading, np.diag(scale), fitted[:-1], OFFSET_SCALE * fitted[-1] - (centre * scale) @ fitted[:-1])


def _to_centroids(reading: Reading, views: Floats, classes: Ints, mapping: Floats) -> Score:
    """The negated squared distances, less the term that all the centroids share."""
    centroids = _centroids(views, classes) @ mapping
    return Score(reading, mapping, 2 * centroids.T, -np.square(centroids).sum(axis=1))


def _whitening(views: Floats, classes: Ints) -> Floats:
    """Plays down the ways in which a class's own images differ, such as light: their covariance, shrunk to a sphere."""
    apart, identity = views - _centroids(views, classes)[classes], np.eye(views.shape[1], dtype=np.float32)
    covariance = apart.T @ apart / len(apart)
    shrunk = (1 - SHRINKAGE) * covariance + SHRINKAGE * (covariance.diagonal().mean() + TINY) * identity
    return np.asarray(solve_triangular(np.linalg.cholesky(shrunk), identity, lower=True).T)


def _centroids(views: Floats, classes: Ints) -> Floats:
    members = (classes == np.arange(classes.max() + 1)[:, None]).astype(np.float32)
    return np.asarray(members @ views / members.sum(axis=1, keepdims=True))


SCORES: dict[str, Callable[[Floats, Ints], Score]] = {
    "neighbour": nearest_neighbour,
    "mahalanobis": mahalanobis,
    "centroid_entropy": centroid_entropy,
    "softmax": partial(of_logits, "top"),
    "entropy": partial(of_logits, "entropy"),
    "energy": partial(of_logits, "energy"),
}


def fit_score(name: str, views: Floats, classes: Ints) -> Score:
    """Classes may have any numbers."""
    return SCORES[name](views, np.unique(classes, return_inverse=True)[1])
