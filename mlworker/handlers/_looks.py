"""A short vector of each image's looks, without holding the long ones. `map` and `sketch` share it."""

from collections.abc import Iterator

import numpy as np

from labeler.models.vectors import Encoding
from labeler.services.common.id_arrays import Ids
from labeler.services.embedding import vectors
from mlworker.ml.core import all_cores
from mlworker.ml.core.appearance import SAMPLE, fit_appearance
from mlworker.ml.core.arrays import Floats


def stream(encoding: Encoding, image_ids: Ids | None = None) -> Iterator[tuple[Ids, Floats]]:
    """Of these images or all, in stored order."""
    appearance = fit_appearance(vectors.load(encoding, vectors.sample_ids(encoding, SAMPLE))[1].astype(np.float32))

    def looks_of(chunk: vectors.Vectors) -> tuple[Ids, Floats]:
        ids, rows = chunk
        return ids, appearance.pca_features(appearance.standardise(rows.astype(np.float32)))

    return all_cores.in_order(looks_of, vectors.stream(encoding, image_ids))
