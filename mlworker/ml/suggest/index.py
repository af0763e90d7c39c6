"""Nearest rows by cosine: exact search, or approximate search of the nearest cells of an inverted file (IVF)."""

import math
from functools import cached_property

import faiss
import numpy as np

from mlworker.ml.core.arrays import Floats, Mask
from mlworker.ml.suggest.vote import MISSING, Neighbours, nearest

CELLS_PER_ROOT = 2  # The number of cells, over the square root of the number of rows.
K_MEANS_STEPS = 8


class Index:
    """Rows and queries have unit length."""

    def __init__(self, rows: Floats) -> None:
        self.rows = rows
        self.cell_count = int(CELLS_PER_ROOT * math.sqrt(len(rows)))
        self.nprobe: int | None = None  # How many cells a query searches. None: exact search.

    def nearest(self, queries: Floats, k: int) -> Neighbours:
        if self.nprobe is None or self.nprobe >= self.cell_count:
            return nearest(queries, self.rows, k)
        self._ivf.nprobe = self.nprobe
        cosines, rows = self._ivf.search(queries, k)
        if (short := (rows == MISSING).any(axis=1)).any():  # The cells of these queries hold fewer than k rows.
            exact = nearest(queries[short], self.rows, k)
            rows[short], cosines[short] = exact.rows, exact.cosines
        return Neighbours(rows, cosines)

    def nearest_among(self, allowed: Mask, queries: Floats, k: int) -> Neighbours:
        """Always exact. It copies no rows, so a call for a few queries costs little."""
        bits = np.packbits(allowed, bitorder="little")
        among = faiss.SearchParameters(sel=faiss.IDSelectorBitmap(bits))  # type: ignore[call-arg, arg-type]
        cosines, rows = self._flat.search(queries, k, params=among)
        return Neighbours(rows, np.where(rows == MISSING, 0, cosines))

    @cached_property
    def _flat(self) -> faiss.IndexFlatIP:
        flat = faiss.IndexFlatIP(self.rows.shape[1])
        flat.add(self.rows)
        return flat

    @cached_property
    def _ivf(self) -> faiss.IndexIVFFlat:
        width = self.rows.shape[1]
        ivf = faiss.IndexIVFFlat(faiss.IndexFlatIP(width), width, self.cell_count, faiss.METRIC_INNER_PRODUCT)
        ivf.cp.niter, ivf.cp.spherical, ivf.cp.min_points_per_centroid = K_MEANS_STEPS, True, 1
        ivf.train(self.rows)
        ivf.add(self.rows)
        return ivf
