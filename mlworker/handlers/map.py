"""Draw the map of a project's embedded images."""

from typing import Any

import numpy as np

from labeler.errors import Refusal
from labeler.services import maps, vectors
from labeler.services.attempts import Attempt
from mlworker.ml.appearance import SAMPLE, fit_appearance
from mlworker.ml.layout import lay_out

READING = 0.2  # Its share of the progress bar.


def run(attempt: Attempt) -> dict[str, Any]:
    encoding, count = vectors.active_encoding(attempt.project), vectors.embedded_count(attempt.project)
    if encoding is None or not count:
        raise Refusal(maps.NOTHING_EMBEDDED)
    attempt.report(0, "Reading the embeddings")
    appearance = fit_appearance(vectors.sample(encoding, SAMPLE)[1].astype(np.float32))
    ids, rows = vectors.sample(encoding, maps.MOST_POINTS)
    parts = np.split(rows, range(SAMPLE, len(rows), SAMPLE))
    looks = [appearance.looks(appearance.standardise(part.astype(np.float32))) for part in parts]
    places = lay_out(
        np.concatenate(looks), report=lambda share: attempt.report(READING + (1 - READING) * share, "Placing images")
    )
    with attempt.publishing():
        maps.store(encoding=encoding, image_ids=ids, places=places, count=count)
    return {"images": len(places)}
