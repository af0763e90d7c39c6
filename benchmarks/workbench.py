"""Django on a scratch data folder, with benchmark sets as embedded projects. Import it before any model or service."""

import atexit
import os
import shutil
import tempfile

import django

os.environ["PLUMBLINE_DATA_DIR"] = tempfile.mkdtemp(prefix="plumbline-benchmark-")
os.environ["DJANGO_SETTINGS_MODULE"] = "labeler.settings"
atexit.register(shutil.rmtree, os.environ["PLUMBLINE_DATA_DIR"], ignore_errors=True)
django.setup()

from benchmarks.features import cached_features  # noqa: E402
from labeler.management.base import migrate  # noqa: E402
from labeler.services import importing, projects, vectors  # noqa: E402


def embedded_project(dataset):
    """A project with default settings, and its truth as image id -> class id. The vectors come from the cache."""
    migrate()
    features = cached_features(dataset)
    project = projects.create_project(slug=dataset.name, class_names=dataset.classes)
    files = (importing.NewFile(path, (dataset.folder / path).read_bytes()) for path in dataset.truth)
    image_ids = [outcome.image_id for outcome in importing.add_images(project=project, files=files)]
    project.jobs.all().delete()
    encoding = project.encodings.create(backbone=project.backbone, active=True)
    for start in range(0, len(image_ids), vectors.CHUNK_ROWS):
        chunk = slice(start, start + vectors.CHUNK_ROWS)
        vectors.store(encoding=encoding, image_ids=image_ids[chunk], vectors=features[chunk])
    class_ids = {image_class.name: image_class.pk for image_class in project.classes}
    return project, dict(zip(image_ids, map(class_ids.get, dataset.truth.values()), strict=True))
