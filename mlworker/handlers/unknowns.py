"""Search for clusters among a project's unfamiliar images. A refresh also does so when they have changed."""

from typing import Any

import numpy as np

from labeler.models import Encoding
from labeler.models.labels import VOTING
from labeler.services.common import id_arrays
from labeler.services.common.id_arrays import Ids
from labeler.services.embedding import vectors
from labeler.services.jobs.attempts import Attempt
from labeler.services.unknowns import clusters
from mlworker.ml.core.arrays import Floats
from mlworker.ml.novelty.discovery import SAMPLE, STRAY, find_clusters
from mlworker.ml.novelty.scores import pooled_embedding


def run(attempt: Attempt) -> dict[str, Any]:
    search(attempt)
    found = clusters.found(attempt.project)
    return {"unfamiliar": len(found.unfamiliar), "clusters": len(found.clusters)}


def search(attempt: Attempt) -> None:
    project = attempt.project
    flagged, found = clusters.found(project).unfamiliar, []
    encoding = vectors.active_encoding(project)
    if encoding and len(flagged):
        attempt.report(attempt.job.progress, "Clustering the unfamiliar images")
        labelled = id_arrays.read(project.images.filter(origin__in=VOTING))
        found = _clusters(encoding, flagged, labelled, clusters.method(project))
    with attempt.publishing(gain=False):
        clusters.store(project=project, searched=flagged, clusters=found)


def _clusters(encoding: Encoding, flagged: Ids, labelled: Ids, method: str) -> list[Ids]:
    """Largest first, each with its most typical images first."""
    (sample_ids, sample), (_, known) = (_sample(encoding, ids) for ids in (flagged, labelled))
    if not len(sample) or not len(known):  # The vectors or the labels have changed since the refresh.
        return []
    found = find_clusters(sample, known, method)
    columns = [(sample_ids, *found.assign(sample))]
    for ids, rows in vectors.stream(encoding, np.setdiff1d(flagged, sample_ids)):
        columns.append((ids, *found.assign(pooled_embedding(rows.astype(np.float32)))))
    ids, numbers, typicality = map(np.concatenate, zip(*columns, strict=True))
    order = np.argsort(-typicality, kind="stable")
    return [ids[order[numbers[order] == number]] for number in np.unique(numbers[numbers != STRAY])]


def _sample(encoding: Encoding, image_ids: Ids) -> tuple[Ids, Floats]:
    ids, rows = vectors.load(encoding, np.random.default_rng(0).permutation(np.sort(image_ids))[:SAMPLE])
    return ids, pooled_embedding(rows.astype(np.float32))
