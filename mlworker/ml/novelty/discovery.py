"""Clusters among unfamiliar images, with no count of them given."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from mlworker.ml.core.appearance import principal_directions
from mlworker.ml.core.arrays import Floats, Ints, unit_rows

STRAY = -1
SAMPLE = 1_000  # Of the unfamiliar images. The others join the cluster of the nearest of these.
COMPANY = 5
SMALLEST, SMALLEST_SHARE = 3, 0.02
MOST_CLUSTERS = 30
# Mean silhouettes. One class that is cut anyway gets about 0.1, and a little more with every cut.
ONE_KIND, EACH_CUT, TWO_KINDS_WITHIN = 0.11, 0.004, 0.17
SMALLEST_PART = 0.2
MIXTURE_DIRECTIONS = 5  # With more, it shatters every class.


@dataclass(frozen=True)
class Clusters:
    sample: Floats
    numbers: Ints  # Of each in the sample: 0 for the largest cluster, and so on, or STRAY.

    def assign(self, views: Floats) -> tuple[Ints, Floats]:
        """Each image's cluster, and how typical it is: its cosine to the cluster's mean."""
        numbers = self.numbers[(views @ self.sample.T).argmax(axis=1)]
        members = (self.numbers == np.arange(STRAY, self.numbers.max() + 1)[:, None]).astype(np.float32)
        return numbers, np.einsum("ij,ij->i", views, unit_rows(members @ self.sample)[numbers - STRAY])


def find_clusters(views: Floats, labelled: Floats, method: str = "linkage") -> Clusters:
    """`views` are of up to SAMPLE unfamiliar images, and `labelled` of some labelled ones."""
    numbers = np.full(len(views), STRAY)
    if len(views) >= SMALLEST:
        # One that is nearer to the labels than to the other unfamiliar images is a rare look of a known class.
        others = views @ views.T - 2 * np.eye(len(views), dtype=np.float32)
        count = min(COMPANY, len(views) - 1, len(labelled))
        apart = _nearest(others, count) > _nearest(views @ labelled.T, count)
        if apart.sum() >= SMALLEST:
            parts = METHODS[method](views[apart])
            sizes = np.bincount(parts)
            ranks = np.argsort(np.argsort(-sizes, kind="stable"))
            numbers[apart] = np.where(sizes >= max(SMALLEST, SMALLEST_SHARE * len(views)), ranks, STRAY)[parts]
    return Clusters(views, numbers)


def by_linkage(views: Floats) -> Ints:
    """Ward's tree, cut where the silhouette is best. One far cluster hides the gaps between the others from it, so
    each part is then tried for a further cut on its own."""
    distances = np.sqrt(np.maximum(2 - 2 * views @ views.T, 0))
    np.fill_diagonal(distances, 0)
    parts = _best_cut(distances, MOST_CLUSTERS, ONE_KIND)
    for part in range(parts.max() + 1):
        rows = np.flatnonzero(parts == part)
        within = _best_cut(distances[np.ix_(rows, rows)], 3, TWO_KINDS_WITHIN)
        if np.bincount(within).min() >= max(2 * SMALLEST, SMALLEST_PART * len(rows)):
            parts[rows] = np.where(within, parts.max() + within, part)
    return parts


def by_mixture(views: Floats) -> Ints:
    """A Bayesian Gaussian mixture with a Dirichlet-process prior, on the main directions."""
    # Slow to import, and the default needs none of it.
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import BayesianGaussianMixture

    centred = views - views.mean(axis=0)
    places = centred @ principal_directions(centred)[0][:, : min(MIXTURE_DIRECTIONS, len(views) // SMALLEST)]
    mixture = BayesianGaussianMixture(
        n_components=min(MOST_CLUSTERS, len(views) // SMALLEST),
        weight_concentration_prior_type="dirichlet_process",
        random_state=0,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return np.asarray(mixture.fit_predict(places.astype(float)))


METHODS: dict[str, Callable[[Floats], Ints]] = {"linkage": by_linkage, "mixture": by_mixture}


def _nearest(cosines: Floats, count: int) -> Floats:
    return np.asarray(np.partition(cosines, -count, axis=1)[:, -count:].mean(axis=1))


def _best_cut(distances: Floats, most: int, uncut: float) -> Ints:
    """No cut is made unless it is worth more than `uncut`."""
    best, worth = np.zeros(len(distances), np.intp), uncut
    if len(distances) >= 2 * SMALLEST:
        tree = linkage(squareform(distances, checks=False), "ward")
        for count in range(2, min(most, len(distances) // SMALLEST) + 1):
            parts = fcluster(tree, count, "maxclust").astype(np.intp) - 1
            if parts.any() and (found := silhouette(distances, parts) - EACH_CUT * count) > worth:
                best, worth = parts, found
    return best


def silhouette(distances: Floats, parts: Ints) -> float:
    """Rousseeuw's mean silhouette, as one matrix product: it is taken for every cut."""
    sizes, own = np.bincount(parts), (np.arange(len(parts)), parts)
    sums = distances @ np.eye(len(sizes), dtype=np.float32)[parts]
    within, means = sums[own] / (sizes[parts] - 1).clip(1), sums / sizes
    means[own] = np.inf
    between = means.min(axis=1)
    return float(np.mean((sizes[parts] > 1) * (between - within) / np.maximum(within, between).clip(1e-9)))
