"""Store a large project's quantised embeddings, for the search by similarity."""

from collections.abc import Iterator
from typing import Any

from labeler.models import Encoding
from labeler.services.embedding import quantised, vectors
from labeler.services.jobs.attempts import Attempt
from mlworker.ml.core import all_cores


def run(attempt: Attempt) -> dict[str, Any]:
    encoding = vectors.active_encoding(attempt.project)
    if encoding is None or not vectors.count(encoding):
        return {"images": 0}
    sketch = quantised.write(encoding=encoding, chunks=_pca_features(attempt, encoding))
    with attempt.publishing():
        quantised.publish(sketch=sketch)
    return {"images": sketch.count}


def _pca_features(attempt: Attempt, encoding: Encoding) -> Iterator[vectors.PcaFeatures]:
    done, count = 0, vectors.count(encoding)
    for ids, features in all_cores.in_order(vectors.fit_pca(encoding), vectors.stream(encoding)):
        attempt.report(done / count, "Reading the embeddings")
        done += len(ids)
        yield ids, features
