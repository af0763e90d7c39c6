"""Clusters among unfamiliar images, without being told how many there are."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from mlworker.ml.core.arrays import Floats, Ints, unit_rows
from station.appearance import principal_directions

STRAY = -1
SAMPLE = 1_000  # Of the unfamiliar images. The others join the cluster of the nearest of these.
NEIGHBOURS = 5
MIN_SIZE, MIN_SHARE = 3, 0.02
MAX_CLUSTERS = 30
# Mean silhouettes. One class that is cut anyway gets about 0.1, and a little more with every cut.
MIN_SILHOUETTE, CLUSTER_PENALTY, MIN_SPLIT_SILHOUETTE = 0.11, 0.004, 0.17
MAX_PARTS, MIN_PART_SHARE = 3, 0.2  # When a cluster is split further.
MIXTURE_DIRECTIONS = 5  # With more, the mixture shatters every class.


@dataclass(frozen=True)
class Clusters:
    sample: Floats
    numbers: Ints  # For each row of the sample: 0 for the largest cluster, and so on, or STRAY.

    def assign(self, embeddings: Floats) -> tuple[Ints, Floats]:
        """Each image's cluster, and how typical it is: its cosine to the cluster's mean."""
        numbers = self.numbers[(embeddings @ self.sample.T).argmax(axis=1)]
        members = (self.numbers == np.arange(STRAY, self.numbers.max() + 1)[:, None]).astype(np.float32)
        return numbers, np.einsum("ij,ij->i", embeddings, unit_rows(members @ self.sample)[numbers - STRAY])


def find_clusters(embeddings: Floats, labelled: Floats, method: str = "linkage") -> Clusters:
    """`embeddings` are of up to SAMPLE unfamiliar images, and `labelled` of some labelled ones."""
    numbers = np.full(len(embeddings), STRAY)
    if len(embeddings) >= MIN_SIZE:
        # An image nearer to the labels than to the other unfamiliar images is a rare variant of a known class.
        others = embeddings @ embeddings.T - 2 * np.eye(len(embeddings), dtype=np.float32)
        count = min(NEIGHBOURS, len(embeddings) - 1, len(labelled))
        apart = _mean_of_top(others, count) > _mean_of_top(embeddings @ labelled.T, count)
        if apart.sum() >= MIN_SIZE:
            parts = METHODS[method](embeddings[apart])
            sizes = np.bincount(parts)
            ranks = np.argsort(np.argsort(-sizes, kind="stable"))
            numbers[apart] = np.where(sizes >= max(MIN_SIZE, MIN_SHARE * len(embeddings)), ranks, STRAY)[parts]
    return Clusters(embeddings, numbers)


def by_linkage(embeddings: Floats) -> Ints:
    """Ward's dendrogram, cut where the silhouette is best. One far cluster hides the gaps between the others, so
    each cluster is then tried for a further cut on its own."""
    distances = np.sqrt(np.maximum(2 - 2 * embeddings @ embeddings.T, 0))
    np.fill_diagonal(distances, 0)
    parts = _best_cut(distances, MAX_CLUSTERS, MIN_SILHOUETTE)
    for part in range(parts.max() + 1):
        rows = np.flatnonzero(parts == part)
        within = _best_cut(distances[np.ix_(rows, rows)], MAX_PARTS, MIN_SPLIT_SILHOUETTE)
        if np.bincount(within).min() >= max(2 * MIN_SIZE, MIN_PART_SHARE * len(rows)):
            parts[rows] = np.where(within, parts.max() + within, part)
    return parts


def by_mixture(embeddings: Floats) -> Ints:
    """A Bayesian Gaussian mixture with a Dirichlet-process prior, on the main directions."""
    # Slow to import, and the default needs none of it.
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import BayesianGaussianMixture

    centred = embeddings - embeddings.mean(axis=0)
    projected = centred @ principal_directions(centred)[0][:, : min(MIXTURE_DIRECTIONS, len(embeddings) // MIN_SIZE)]
    mixture = BayesianGaussianMixture(
        n_components=min(MAX_CLUSTERS, len(embeddings) // MIN_SIZE),
        weight_concentration_prior_type="dirichlet_process",
        random_state=0,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return np.asarray(mixture.fit_predict(projected.astype(float)))


METHODS: dict[str, Callable[[Floats], Ints]] = {"linkage": by_linkage, "mixture": by_mixture}


def _mean_of_top(cosines: Floats, count: int) -> Floats:
    return np.asarray(np.partition(cosines, -count, axis=1)[:, -count:].mean(axis=1))


def _best_cut(distances: Floats, max_count: int, minimum: float) -> Ints:
    """One cluster, unless a cut's penalised silhouette is above `minimum`."""
    best, best_score = np.zeros(len(distances), np.intp), minimum
    if len(distances) >= 2 * MIN_SIZE:
        tree = linkage(squareform(distances, checks=False), "ward")
        for count in range(2, min(max_count, len(distances) // MIN_SIZE) + 1):
            parts = fcluster(tree, count, "maxclust").astype(np.intp) - 1
            if parts.any() and (found := silhouette(distances, parts) - CLUSTER_PENALTY * count) > best_score:
                best, best_score = parts, found
    return best


def silhouette(distances: Floats, parts: Ints) -> float:
    """Rousseeuw's mean silhouette, as one matrix product: it is taken for every cut."""
    sizes, own = np.bincount(parts), (np.arange(len(parts)), parts)
    sums = distances @ np.eye(len(sizes), dtype=np.float32)[parts]
    within, means = sums[own] / (sizes[parts] - 1).clip(1), sums / sizes
    means[own] = np.inf
    between = means.min(axis=1)
    return float(np.mean((sizes[parts] > 1) * (between - within) / np.maximum(within, between).clip(1e-9)))
