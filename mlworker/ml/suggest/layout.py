"""A point in the plane for each image, so that similar images lie together.

t-SNE (van der Maaten and Hinton, 2008) on a sample of landmarks, with the repulsion summed on a mesh by FFT
(after Linderman et al., 2019). Every other image goes beside its nearest landmarks.
"""

from collections.abc import Callable
from functools import lru_cache

import faiss
import numpy as np
from numpy.typing import NDArray
from scipy import fft, sparse

from mlworker.ml.core.arrays import Floats

Points = NDArray[np.complex64]  # x + iy, so that one FFT carries both components of a force.

LANDMARKS = 16_000
NEIGHBOURS = 30  # More than a short clip has frames, or each clip would be an island.
EXACT_SEARCH = 4_000  # Up to this many landmarks, an index would save nothing.
EARLY_STEPS, LATE_STEPS = 100, 200
EARLY_EXAGGERATION = 12.0
MESH_SPACING = 0.4
MOST_CELLS = 256
LONGEST_STEP = 3.0
MOMENTUM = 0.85
BATCH = 50_000  # Of the images that are no landmarks.
NEAREST_LANDMARKS = 5
CLUSTER_GAP = 3  # In the plane. Landmarks that are farther apart belong to different clusters.


def lay_out(features: Floats, *, report: Callable[[float], None] = lambda done: None) -> Floats:
    """(n, d) PCA features, the first principal component first -> (n, 2)."""
    rng = np.random.default_rng(0)
    if len(features) < 3:
        return np.eye(len(features), 2, dtype=np.float32)
    shuffled = rng.permutation(len(features))
    landmarks, others = shuffled[:LANDMARKS], shuffled[LANDMARKS:]
    rows = features[landmarks]
    index = _index(rows)
    points = np.empty(len(features), np.complex64)
    anchors = points[landmarks] = _descend(_affinities(index, rows), _start(rows, rng), report)
    for first in range(0, len(others), BATCH):
        batch = others[first : first + BATCH]
        points[batch] = _beside(anchors, index.search(features[batch], NEAREST_LANDMARKS)[1], rng)
        report(1)
    return np.stack([points.real, points.imag], axis=1)


def _index(rows: Floats) -> faiss.Index:
    index: faiss.Index = faiss.IndexFlatL2(rows.shape[1])
    if len(rows) > EXACT_SEARCH:
        index = cells = faiss.IndexIVFFlat(index, rows.shape[1], int(len(rows) ** 0.5))
        cells.train(rows)
        cells.nprobe = 10
    index.add(rows)
    return index


def _affinities(index: faiss.Index, rows: Floats) -> sparse.coo_array:
    """Each pair of neighbours once. The weights of all pairs, counted both ways, sum to 1."""
    count = len(rows)
    squares, found = index.search(rows, min(NEIGHBOURS, max(2, count // 5)) + 1)
    own = np.broadcast_to(np.arange(count)[:, None], found.shape)
    real = (found >= 0) & (found != own)  # FAISS pads with -1.
    squares = np.where(real, squares, 0).clip(0)
    weights = np.exp(-squares / (squares.mean(axis=1, keepdims=True) + 1e-12)) * real
    weights /= weights.sum(axis=1, keepdims=True) + 1e-12
    directed = sparse.coo_array((weights[real], (own[real], found[real])), shape=(count, count))
    return sparse.triu(directed + directed.T, format="coo") / np.float32(2 * count)


def _start(rows: Floats, rng: np.random.Generator) -> Points:
    """The two main directions keep the large-scale arrangement; the noise separates identical images."""
    points = rows[:, 0] + 1j * rows[:, min(1, rows.shape[1] - 1)]
    points = (points - points.mean()) / (points.std() or 1) + 0.01 * _noise(rng, len(rows))
    return np.asarray(points, np.complex64)


def _noise(rng: np.random.Generator, count: int) -> Points:
    return rng.standard_normal(2 * count, dtype=np.float32).view(np.complex64)


def _descend(pairs: sparse.coo_array, points: Points, report: Callable[[float], None]) -> Points:
    count, edges = len(points), np.arange(pairs.nnz)
    one, other = pairs.row.astype(np.intp), pairs.col.astype(np.intp)
    signed = np.concatenate([pairs.data, -pairs.data]).astype(np.float32)
    onto_ends = sparse.csr_array((signed, (np.concatenate([one, other]), np.tile(edges, 2))), (count, pairs.nnz))
    velocity = np.zeros_like(points)
    for step in range(EARLY_STEPS + LATE_STEPS):
        exaggeration = EARLY_EXAGGERATION if step < EARLY_STEPS else 1.0
        gaps = points[other] - points[one]
        gaps *= 1 / (1 + gaps.real**2 + gaps.imag**2)
        attraction = (onto_ends @ gaps.view(np.float32).reshape(-1, 2)).view(np.complex64)[:, 0]
        velocity = MOMENTUM * velocity + count * (attraction + _repulsion(points) / exaggeration)
        velocity *= LONGEST_STEP / np.maximum(np.abs(velocity), LONGEST_STEP)
        points = points + velocity
        report(step / (EARLY_STEPS + LATE_STEPS))
    return points


def _repulsion(points: Points) -> Points:
    """Each point's sum of (p - q) / (1 + |p - q|^2)^2 over the others, divided by the sum of 1 / (1 + |p - q|^2)."""
    x, y = points.real - points.real.min(), points.imag - points.imag.min()
    extent, spacing = float(max(x.max(), y.max())), MESH_SPACING
    while extent / spacing + 2 > MOST_CELLS:
        spacing *= 1.25
    side = 2 * 16 * (int(extent / spacing + 2) // 16 + 1)  # Twice the width, so that the convolution does not wrap.
    (across, column), (down, row) = np.modf(x / spacing), np.modf(y / spacing)
    cells = (row * side + column).astype(np.intp) + np.array([[0], [1], [side], [side + 1]])
    weights = np.stack([(1 - across) * (1 - down), across * (1 - down), (1 - across) * down, across * down])
    mass = np.bincount(cells.ravel(), weights.ravel(), side * side).astype(np.float32).reshape(side, side)
    spectrum = fft.fft2(mass)
    force, kernel = _kernels(side, spacing)
    field = fft.ifft2(spectrum * force, overwrite_x=True).ravel()
    # Parseval's theorem gives the sum over all pairs, which includes each point paired with itself.
    total = np.sum((spectrum.real**2 + spectrum.imag**2) * kernel, dtype=np.float64) / side**2
    apart_x, apart_y = 2 * across * (1 - across), 2 * down * (1 - down)
    both, either = apart_x * apart_y, apart_x + apart_y
    self_pairs = 1 - either + both + (either - 2 * both) / (1 + spacing**2) + both / (1 + 2 * spacing**2)
    normaliser = np.float32(max(total - self_pairs.sum(dtype=np.float64), 1e-3))
    return np.asarray((field[cells] * weights).sum(axis=0) / normaliser)


@lru_cache(maxsize=2)
def _kernels(side: int, spacing: float) -> tuple[Points, Floats]:
    steps = fft.fftfreq(side, 1 / (side * spacing))
    gaps = steps[None, :] + 1j * steps[:, None]
    kernel = 1 / (1 + np.abs(gaps) ** 2)
    return fft.fft2(gaps * kernel**2).astype(np.complex64), fft.fft2(kernel).real.astype(np.float32)


def _beside(anchors: Points, nearest: NDArray[np.int64], rng: np.random.Generator) -> Points:
    """Among the nearest landmarks, less any that lie in another cluster than the very nearest."""
    around = anchors[nearest]
    same_cluster = (nearest >= 0) & (np.abs(around - around[:, :1]) < CLUSTER_GAP)
    weights = same_cluster / np.arange(1, nearest.shape[1] + 1) + 1e-9
    return np.asarray((around * weights).sum(axis=1) / weights.sum(axis=1) + 0.1 * _noise(rng, len(around)))
