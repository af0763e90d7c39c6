"""Draw the map of a project's embedded images."""

from typing import Any

import numpy as np

from labeler.errors import Refusal
from labeler.services import maps, vectors
from labeler.services.attempts import Attempt
from mlworker.ml.appearance import fit_appearance
from mlworker.ml.layout import lay_out

SAMPLE = 2_000
READING = 0.2  # Its share of the progress bar.


def run(attempt: Attempt) -> dict[str, Any]:
    encoding, count = vectors.active_encoding(attempt.project), vectors.embedded_count(attempt.project)
    if encoding is None or not count:
        raise Refusal(maps.NOTHING_EMBEDDED)
    rng = np.random.default_rng(0)
    sample = [rows[rng.random(len(rows)) < SAMPLE / count] for _, rows in vectors.stream(encoding)]
    appearance = fit_appearance(np.concatenate(sample).astype(np.float32))
    ids, looks = [], []
    for chunk_ids, rows in vectors.stream(encoding):
        ids.append(chunk_ids)
        looks.append(appearance.looks(appearance.standardise(rows.astype(np.float32))))
        attempt.report(READING * len(ids) / len(sample), "Reading the embeddings")
    places = lay_out(
        np.concatenate(looks), report=lambda share: attempt.report(READING + (1 - READING) * share, "Placing images")
    )
    with attempt.publishing():
        maps.store(encoding=encoding, image_ids=np.concatenate(ids), places=places)
    return {"images": len(places)}
