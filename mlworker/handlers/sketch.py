"""Sketch a large project's images, for ranking by likeness."""

from typing import Any

import numpy as np

from labeler.services.embedding import sketches, vectors
from labeler.services.jobs.attempts import Attempt
from mlworker.handlers import _looks


def run(attempt: Attempt) -> dict[str, Any]:
    encoding = vectors.active_encoding(attempt.project)
    if encoding is None or not (count := vectors.count(encoding)):
        return {"images": 0}
    ids, codes, done = [], [], 0
    for chunk_ids, looks in _looks.stream(encoding):
        attempt.report(done / count, "Reading the embeddings")
        ids.append(chunk_ids)
        codes.append(sketches.codes_of(looks))
        done += len(chunk_ids)
    sketch = sketches.write(encoding=encoding, image_ids=np.concatenate(ids), codes=np.concatenate(codes))
    with attempt.publishing():
        sketches.publish(sketch=sketch)
    return {"images": sketch.count}
