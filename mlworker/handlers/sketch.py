"""Sketch a large project's images, for ranking by likeness."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from labeler.services import sketches, vectors
from labeler.services.attempts import Attempt
from labeler.services.id_arrays import Ids
from mlworker.ml import all_cores
from mlworker.ml.appearance import SAMPLE, fit_appearance


def run(attempt: Attempt) -> dict[str, Any]:
    encoding = vectors.active_encoding(attempt.project)
    if encoding is None or not (count := vectors.count(encoding)):
        return {"images": 0}
    appearance = fit_appearance(vectors.sample(encoding, SAMPLE)[1].astype(np.float32))

    def sketch_of(chunk: vectors.Vectors) -> tuple[Ids, NDArray[np.int8]]:
        return chunk[0], sketches.codes_of(appearance.looks(appearance.standardise(chunk[1].astype(np.float32))))

    ids, codes, done = [], [], 0
    for chunk_ids, chunk_codes in all_cores.in_order(sketch_of, vectors.stream(encoding)):
        attempt.report(done / count, "Reading the embeddings")
        ids.append(chunk_ids)
        codes.append(chunk_codes)
        done += len(chunk_ids)
    sketch = sketches.write(encoding=encoding, image_ids=np.concatenate(ids), codes=np.concatenate(codes))
    with attempt.publishing():
        sketches.publish(sketch=sketch)
    return {"images": sketch.count}
