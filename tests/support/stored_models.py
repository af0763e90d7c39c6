"""Models to score: one that is really trained, and ones whose outputs the test chooses."""

import numpy as np

from labeler.models import Split, TrainedModel
from labeler.services.evaluation import held_out_outputs
from labeler.services.training import trained_models, training
from tests.support.factories import run_jobs


def train(project):
    training.start(project=project, network="mobilenetv2", epochs=2, batch_size=8, image_size=48, use_suggestions=False)
    run_jobs("train")
    return trained_models.newest(project)


def with_outputs(project, pass_probability, novelty=None):
    """A model with no network. `pass_probability(image)` is its stored answer for each held-out image."""
    model = TrainedModel(
        project=project,
        settings={"preset": "tuned", "network": "efficientnet_b0"},
        class_ids=[image_class.pk for image_class in project.classes],
        class_names=[image_class.name for image_class in project.classes],
        width=48,
        height=32,
        folder=training.new_folder(project),
        format_version=trained_models.FORMAT,
        label_count=10,
        best_epoch=1,
        seconds=1,
        novelty_file="none.onnx" if novelty else "",
    )
    outputs = {}
    for split in (Split.VAL, Split.TEST):
        images = list(project.images.filter(split=split).order_by("pk"))
        passing = np.array([pass_probability(image) for image in images], np.float32)
        image_ids = np.array([image.pk for image in images], np.int64)
        novelties = np.array([novelty(image) for image in images], np.float32) if novelty else None
        outputs[split] = held_out_outputs.Outputs(image_ids, np.column_stack([passing, 1 - passing]), novelties)
    held_out_outputs.save(model.held_out_file, outputs)
    training.publish(model=model)
    return model


def rightly(image):
    return 0.02 if image.frame % 2 else 0.98
