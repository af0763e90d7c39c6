"""Real training runs, small enough to take a second or two."""

from labeler.models.jobs import Status
from labeler.services.training import training
from tests.support import factories

TINY = {"network": "mobilenetv2", "epochs": 2, "batch_size": 8, "image_size": 48}


def labelled_images(project, labelled=40, unlabelled=20):
    images = factories.add_images(project, labelled + unlabelled)
    factories.add_labels(project, images[:labelled])
    return images


def run(job, expect=Status.DONE):
    factories.run_jobs("train")
    job.refresh_from_db()
    assert job.status == expect, job.message
    return job


def start(project, **options):
    """Without suggestions, so that FAISS is not needed."""
    alone = {} if options.get("preset") == "mixmatch" else {"use_suggestions": False}
    return training.start(project=project, **TINY | alone | options)


def trained_model(project, **options):
    return run(start(project, **options)).trained_models.get(twin_of=None)
