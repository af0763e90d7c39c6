"""A real trained model for the prediction tests, and frames to post to it."""

from django.core.files.storage import default_storage
from django.core.files.uploadedfile import SimpleUploadedFile
from django.forms import model_to_dict

from labeler.models import OperatingPoint
from labeler.services.training import training
from tests.support import factories

ALIGNED, NOT_ALIGNED = 1000, 1001  # Numbers of pictures that no project here holds.

_trained = {}


def add_model(project):
    """It is trained once. Its files outlive the test's database, so later tests only need the row."""
    if not _trained or not default_storage.exists(f"{_trained['folder']}/model.onnx"):  # Some tests empty the storage.
        factories.add_labels(project, factories.add_images(project, 40))
        options = {"network": "mobilenetv2", "epochs": 6, "batch_size": 8, "image_size": 64, "use_suggestions": False}
        training.start(project=project, **options)
        factories.run_jobs("train")
        _trained.update(model_to_dict(project.trained_models.get(), exclude=["id", "project", "job", "user", "twin"]))
        return project.trained_models.get()
    return project.trained_models.create(**_trained | {"class_ids": [each.pk for each in project.classes]})


def doubt_every_pass(model):
    OperatingPoint.objects.create(
        model=model, pass_class=model.project.pass_class, max_escape_rate=0, threshold=2, bad_images=1
    )


def post(client, picture, name="frame.jpg", **fields):
    """`picture` is a file's bytes, or the number of a test picture."""
    data = picture if isinstance(picture, bytes) else factories.picture(picture)
    return client.post("/api/projects/mill/predict/", {"image": SimpleUploadedFile(name, data), **fields}, "multipart")
