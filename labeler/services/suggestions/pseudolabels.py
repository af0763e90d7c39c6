"""Suggestions to train on. They are made without the test split's labels, by a `pseudolabel` job."""

from typing import NamedTuple

import numpy as np
from django.core.files.storage import default_storage
from django.db.models import Exists, OuterRef, QuerySet
from numpy.typing import NDArray

from labeler.models import Job, Project
from labeler.models.jobs import Status
from labeler.services.common import stored_arrays

FORMAT = 1


class Pseudolabels(NamedTuple):
    image_ids: NDArray[np.int64]  # Sorted. None is in the test split, or had a label at the time.
    class_ids: NDArray[np.int64]
    confidence: NDArray[np.float32]


NONE = Pseudolabels(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.float32))


def file_of(job: Job) -> str:
    return f"pseudolabels/{job.project_id}/{job.pk}.npz"


def _done(project: Project) -> QuerySet[Job]:
    return project.jobs.filter(kind="pseudolabel", status=Status.DONE).order_by("pk")


def store(*, job: Job, pseudolabels: Pseudolabels) -> None:
    stored_arrays.save(file_of(job), version=FORMAT, **pseudolabels._asdict())


def clear_unneeded(*, project: Project) -> None:
    """Keep the newest file, and each that a later job may still read, even on a retry."""
    followers = Job.objects.filter(after=OuterRef("pk")).exclude(status=Status.DONE)
    for job in _done(project).filter(~Exists(followers)).exclude(pk__in=_done(project).reverse()[:1].values("pk")):
        default_storage.delete(file_of(job))
        job.delete()


def load(job: Job | None) -> Pseudolabels:
    """What a `pseudolabel` job chose: nothing, unless it finished."""
    if job is None or job.status != Status.DONE:
        return NONE
    return Pseudolabels(**stored_arrays.load(file_of(job), version=FORMAT))


def latest(project: Project) -> Pseudolabels:
    return load(_done(project).last())
