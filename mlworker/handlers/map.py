"""Draw the map of a project's embedded images."""

from typing import Any

import numpy as np

from labeler.services.embedding import vectors
from labeler.services.jobs.attempts import Attempt
from labeler.services.review import maps
from mlworker.ml.core import all_cores
from mlworker.ml.suggest.layout import lay_out
from station.errors import Refusal

READING = 0.2  # The fraction of the progress bar that reading the vectors takes.


def run(attempt: Attempt) -> dict[str, Any]:
    encoding, count = vectors.active_encoding(attempt.project), vectors.embedded_count(attempt.project)
    if encoding is None or not count:
        raise Refusal(maps.NOTHING_EMBEDDED)
    attempt.report(0, "Reading the embeddings")
    chunks = vectors.stream(encoding, vectors.sample_ids(encoding, maps.MOST_POINTS))
    ids, features = map(np.concatenate, zip(*all_cores.in_order(vectors.fit_pca(encoding), chunks), strict=True))
    points = lay_out(features, report=lambda done: attempt.report(READING + (1 - READING) * done, "Placing images"))
    with attempt.publishing():
        maps.store(encoding=encoding, image_ids=ids, points=points, count=count)
    return {"images": len(points)}
