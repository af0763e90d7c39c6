"""Draw the map of a project's embedded images."""

from typing import Any

import numpy as np

from labeler.services.embedding import vectors
from labeler.services.jobs.attempts import Attempt
from labeler.services.review import maps
from mlworker.handlers import _looks
from mlworker.ml.suggest.layout import lay_out
from station.errors import Refusal

READING = 0.2  # Its share of the progress bar.


def run(attempt: Attempt) -> dict[str, Any]:
    encoding, count = vectors.active_encoding(attempt.project), vectors.embedded_count(attempt.project)
    if encoding is None or not count:
        raise Refusal(maps.NOTHING_EMBEDDED)
    attempt.report(0, "Reading the embeddings")
    chunks = _looks.stream(encoding, vectors.sample_ids(encoding, maps.MOST_POINTS))
    ids, looks = map(np.concatenate, zip(*chunks, strict=True))
    places = lay_out(looks, report=lambda share: attempt.report(READING + (1 - READING) * share, "Placing images"))
    with attempt.publishing():
        maps.store(encoding=encoding, image_ids=ids, places=places, count=count)
    return {"images": len(places)}
