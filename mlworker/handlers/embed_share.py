"""A shard: adds vectors to the encoding that a project's `embed` job has begun on another worker."""

from time import monotonic
from typing import Any

from labeler.models import Encoding
from labeler.services.embedding import encodings, shards, vectors
from labeler.services.jobs.attempts import Attempt
from mlworker.handlers._embedder import Embedder, encoder_for, images_by_priority, turn_is_over
from mlworker.ml.encoders.encoder import Encoder
from station.errors import Refusal


def run(attempt: Attempt) -> dict[str, Any]:
    project, embedder, started = attempt.project, Embedder(attempt), monotonic()

    def stop() -> bool:
        return not shards.has_lead(attempt.job) or turn_is_over(project, started)

    while not stop():
        project.refresh_from_db()
        encoding = encodings.find(project, project.region, project.backbone)
        if encoding is None or not encoding.version:
            break
        backlog = embedder.backlog(encoding, images_by_priority(project))
        if not len(backlog.next_ids):
            break
        embedder.count_at_refresh = vectors.count(encoding)
        embedder.embed(encoding, _matching_encoder(encoding), backlog, stop)
    return {}


def _matching_encoder(encoding: Encoding) -> Encoder:
    encoder = encoder_for(encoding)
    if encoder.version != encoding.version:
        raise Refusal(f"This worker has other weights for {encoding.backbone} than the one that began the job.")
    return encoder
