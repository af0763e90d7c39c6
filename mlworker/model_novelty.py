"""Gives a new model its check for unfamiliar frames, fitted on the people's labels that it learned from."""

from functools import partial

import numpy as np
import onnx
from django.conf import settings
from numpy.typing import NDArray

from labeler.models import Project, TrainedModel
from labeler.models.labels import VOTING
from labeler.services.common import bulk, parallel, stored_arrays
from labeler.services.embedding import vectors
from labeler.services.jobs.attempts import Attempt
from labeler.services.training.training_labels import Labelled
from mlworker.frames import hashes_of
from mlworker.label_samples import at_most
from mlworker.ml.encoders.encoder import BackboneError
from mlworker.ml.encoders.encoder_onnx import OnnxEncoder
from mlworker.ml.novelty.novelty import EVEN_SAMPLE, FEWEST_LABELS, fit_detector
from mlworker.ml.novelty.novelty_graph import joined
from station import encoder_input

MOST_LABELS = 20_000
BATCH = 32


def store(attempt: Attempt, model: TrainedModel, *parts: Labelled) -> None:
    """Write the file and set `model.novelty_file`. Where that cannot be done, the job's result says why."""
    project = model.project
    if project.novelty_score == Project.NoveltyScore.OFF:
        return
    try:
        encoder = OnnxEncoder(project.backbone, cache=settings.CACHE_DIR)
    except BackboneError as error:
        attempt.job.result["no_novelty"] = str(error)
        return
    labels = _sample(parts, model.class_ids)
    ids, rows = _vectors(attempt, model, encoder, labels)
    groups = dict(project.images.filter(origin__in=VOTING).values_list("pk", "group").iterator())
    detector = fit_detector(
        rows.astype(np.float32),
        np.unique(labels.class_ids, return_inverse=True)[1][labels.image_ids.searchsorted(ids)],
        np.array([groups.get(pk, 0) for pk in ids.tolist()]),
        score=project.novelty_score,
    )
    if detector is None:
        attempt.job.result["no_novelty"] = f"That takes {FEWEST_LABELS} labelled images that can be read."
        return
    model.novelty_file = f"{model.folder}/novelty.onnx"
    stored_arrays.save_bytes(model.novelty_file, joined(onnx.load(encoder.graph_file), detector))


def _sample(parts: tuple[Labelled, ...], learned_class_ids: list[int]) -> Labelled:
    """In the order of the image ids. A class that the model never answers must stay unfamiliar to it."""
    ids, first = np.unique(np.concatenate([part.image_ids for part in parts]), return_index=True)
    class_ids = np.concatenate([part.class_ids for part in parts])[first]
    return at_most(MOST_LABELS, Labelled(ids, class_ids)[np.isin(class_ids, learned_class_ids)], seed=0)


def _vectors(attempt: Attempt, model: TrainedModel, encoder: OnnxEncoder, labels: Labelled) -> vectors.Vectors:
    """A stored vector serves only if this encoder made it of the model's region."""
    found: dict[int, NDArray[np.float16]] = {}
    for encoding in model.project.encodings.filter(version=encoder.version, white_level=model.white_level):
        if encoding.region == model.region:
            found |= dict(zip(*vectors.load(encoding, labels.image_ids), strict=True))
    wanted = at_most(EVEN_SAMPLE, labels[~np.isin(labels.image_ids, list(found))], seed=0).image_ids
    read = partial(encoder_input.pixels, patch_size=encoder.patch_size, region=model.region, white=model.white_level)
    frames = zip(wanted, parallel.for_each_file(read, hashes_of(wanted)), strict=True)
    for batch in bulk.batches(((pk, frame) for pk, frame in frames if frame is not None), BATCH):
        attempt.report(attempt.job.progress, "Learning what is familiar")
        ids, pixels = zip(*batch, strict=True)
        found |= dict(zip(ids, encoder.encode(pixels), strict=True))
    return np.array(list(found), np.int64), np.array(list(found.values()))
