"""Draw the map of a project's embedded images."""

from typing import Any

import numpy as np

from labeler.errors import Refusal
from labeler.services import maps, vectors
from labeler.services.attempts import Attempt
from mlworker.handlers import _looks
from mlworker.ml.layout import lay_out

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
