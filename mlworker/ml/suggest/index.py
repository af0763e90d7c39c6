"""Nearest rows by cosine: all of them searched, or only the cells nearest the query (an inverted file)."""

import math

import faiss
import numpy as np

from mlworker.ml.core.arrays import Floats, Mask
from mlworker.ml.suggest.vote import NOBODY, Neighbours, nearest

CELLS_PER_ROOT = 2  # So many cells, times the square root of the rows.
CLUSTERING_STEPS = 8


class Index:
    """Rows and queries have unit length."""

    def __init__(self, rows: Floats) -> None:
        self.rows = rows
        self.cell_count = int(CELLS_PER_ROOT * math.sqrt(len(rows)))
        self.probes: int | None = None  # How many cells a query searches. None: every row.
        self._flat: faiss.IndexFlatIP | None = None
        self._cells: faiss.IndexIVFFlat | None = None

    def nearest(self, queries: Floats, k: int) -> Neighbours:
        if self.probes is None or self.probes >= self.cell_count:
            return nearest(queries, self.rows, k)
        self._cells = self._cells or self._clustered()
        self._cells.nprobe = self.probes
        cosines, rows = self._cells.search(queries, k)
        if (short := (rows == NOBODY).any(axis=1)).any():  # Its cells hold fewer than k rows.
            exact = nearest(queries[short], self.rows, k)
            rows[short], cosines[short] = exact.rows, exact.cosines
        return Neighbours(rows, cosines)

    def nearest_among(self, allowed: Mask, queries: Floats, k: int) -> Neighbours:
        """Always exact. It copies no rows, so a call for a few queries costs little."""
        self._flat = self._flat or self._whole()
        bits = np.packbits(allowed, bitorder="little")
        among = faiss.SearchParameters(sel=faiss.IDSelectorBitmap(bits))  # type: ignore[call-arg, arg-type]
        cosines, rows = self._flat.search(queries, k, params=among)
        return Neighbours(rows, np.where(rows == NOBODY, 0, cosines))

    def _whole(self) -> faiss.IndexFlatIP:
        flat = faiss.IndexFlatIP(self.rows.shape[1])
        flat.add(self.rows)
        return flat

    def _clustered(self) -> faiss.IndexIVFFlat:
        width = self.rows.shape[1]
        cells = faiss.IndexIVFFlat(faiss.IndexFlatIP(width), width, self.cell_count, faiss.METRIC_INNER_PRODUCT)
        cells.cp.niter, cells.cp.spherical, cells.cp.min_points_per_centroid = CLUSTERING_STEPS, True, 1
        cells.train(self.rows)
        cells.add(self.rows)
        return cells
