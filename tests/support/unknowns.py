"""A project whose synthetic vectors hold kinds of image that have no label."""

import numpy as np

from labeler.models.jobs import Status
from labeler.services.embedding import vectors
from labeler.services.jobs import jobs
from tests.support import factories

LABELLED, ORDINARY = 80, 240


def blobs(kinds, *, width=32, spread=0.05, seed=0):
    """Vectors in the encoder's layout. Each kind has a direction of its own, and all share one more."""
    kinds, rng = np.asarray(kinds), np.random.default_rng(seed)
    views = np.eye(width)[kinds] + np.eye(width)[-1] + spread * rng.normal(size=(len(kinds), width))
    return np.tile(views, 4).astype(np.float32)


def refresh(project):
    job = jobs.enqueue(project=project, kind="suggest")
    factories.run_jobs("suggest")
    job.refresh_from_db()
    assert job.status == Status.DONE, job.message
    return job.result


def with_strangers(project, *counts):
    """Two labelled classes, then so many images of each further kind, refreshed. Gives the ids of each such kind."""
    kinds = np.r_[np.arange(ORDINARY) % 2, np.repeat(2 + np.arange(len(counts)), counts)].astype(int)
    images = factories.add_images(project, len(kinds))
    ids = np.array([image.pk for image in images])
    encoding = project.encodings.create(active=True, backbone=project.backbone)
    vectors.store(encoding=encoding, image_ids=ids, vectors=blobs(kinds))
    factories.add_labels(project, images[:LABELLED])
    refresh(project)
    return [ids[kinds == 2 + number].tolist() for number in range(len(counts))]
