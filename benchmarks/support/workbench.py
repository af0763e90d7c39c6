"""Django on a scratch installation, with benchmark sets as embedded projects. Import it before any model."""

# ruff: noqa: E402

import os

import django

from tests.support import setups

setups.use_scratch_installation()
os.environ["DJANGO_SETTINGS_MODULE"] = "labeler.settings"
django.setup()

from django.db import transaction

from benchmarks.support.features import cached_features
from labeler.models.jobs import Job
from labeler.models.labels import ActionKind, Origin
from labeler.services.embedding import vectors
from labeler.services.images import importing
from labeler.services.jobs import attempts, jobs
from labeler.services.labelling import actions, labels
from labeler.services.maintenance.schema import migrate
from labeler.services.projects import projects
from mlworker import tasks
from tests.support.new_files import add_files

CHUNK_ROWS = 512  # Vectors to a file.


def store_vectors(encoding, image_ids, features):
    for start in range(0, len(image_ids), CHUNK_ROWS):
        chunk = slice(start, start + CHUNK_ROWS)
        vectors.store(encoding=encoding, image_ids=image_ids[chunk], vectors=features[chunk])


def embedded_project(dataset, features=None):
    """A project with default settings, and its truth as image id -> class id. Vectors default to the cached."""
    migrate()
    features = cached_features(dataset) if features is None else features
    project = projects.create_project(slug=dataset.name, class_names=dataset.classes)
    files = (importing.NewFile(path, (dataset.folder / path).read_bytes()) for path in dataset.truth)
    image_ids = [outcome.image_id for outcome in add_files(project, files)]
    project.jobs.all().delete()
    encoding = project.encodings.create(backbone=project.backbone, active=True)
    store_vectors(encoding, image_ids, features)
    class_ids = {image_class.name: image_class.pk for image_class in project.classes}
    return project, dict(zip(image_ids, map(class_ids.get, dataset.truth.values()), strict=True))


@transaction.atomic
def give_labels(project, classes):
    """Store labels (image id -> class id) as one action, which `actions.undo` takes back."""
    action, _ = actions.begin(project=project, user=None, kind=ActionKind.BULK)
    labels.record(action=action, labels=[labels.NewLabel(*pair, Origin.IMPORTED) for pair in classes.items()])
    return action


def refresh(project):
    """Run the real suggest job here and now, but not the round of the specialist that it may ask for."""
    Job.objects.all().delete()
    job = jobs.enqueue(project=project, kind="suggest")
    tasks.run(attempts.claim(queue="suggest", worker="benchmark"))
    job.refresh_from_db()
    assert job.status == "done", job.message
    project.jobs.all().delete()
