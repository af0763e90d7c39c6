"""What a train job learns from."""

import json
from dataclasses import dataclass

import numpy as np

from labeler.models import Origin, Project, Split
from labeler.models.jobs import Status
from labeler.services.common import stored_arrays
from labeler.services.common.id_arrays import Ids
from labeler.services.evaluation import held_out_outputs
from labeler.services.jobs.attempts import Attempt
from labeler.services.suggestions import pseudolabels, unfamiliar
from labeler.services.training import training, training_labels
from labeler.services.training.training_labels import TrainingLabels
from mlworker import label_samples
from mlworker.frames import Frames, Framing, usual_size
from mlworker.ml.training.networks import WIDE_RESNET
from mlworker.ml.training.training import TrainingData
from station.errors import Refusal

MOST_MACHINE_LABELS = 3_000  # Of suggestions, and of certified labels.
MOST_VALIDATION_LABELS = 500
MOST_UNLABELLED = 50_000
WIDE_RESNET_SIDE = 32


@dataclass(frozen=True)
class TrainingInputs:
    """What a job fixes at its first attempt, so that labels given and settings changed later do not reach it."""

    folder: str
    labels: TrainingLabels
    framing: Framing
    class_ids: list[int]
    class_names: list[str]


def for_attempt(attempt: Attempt) -> TrainingInputs:
    if "folder" not in attempt.job.result:
        _store(attempt)
    folder = attempt.job.result["folder"]
    facts = json.loads(stored_arrays.load_bytes(f"{folder}/plan.json"))
    framing = facts.pop("framing")
    labels = training_labels.load(f"{folder}/labels.npz")
    return TrainingInputs(folder, labels, Framing(**framing | {"size": tuple(framing["size"])}), **facts)


def _store(attempt: Attempt) -> None:
    project, options = attempt.project, attempt.job.params
    training.check_ready(project, options["preset"])
    folder, labels = training.new_folder(project), _choose_labels(attempt)
    training_labels.save(f"{folder}/labels.npz", labels)
    side = options["image_size"] or (WIDE_RESNET_SIDE if options["network"] == WIDE_RESNET else None)
    size = (side, side) if side and options["preset"] == "published" else usual_size(project, side)
    labelled_class_ids = set(labels.labelled.class_ids.tolist())
    classes = [image_class for image_class in project.classes if image_class.pk in labelled_class_ids]
    facts = {
        "framing": vars(Framing(size, project.region, project.white_level)),
        "class_ids": [image_class.pk for image_class in classes],
        "class_names": [image_class.name for image_class in classes],
    }
    stored_arrays.save_bytes(f"{folder}/plan.json", json.dumps(facts).encode())
    with attempt.publishing():
        pseudolabel_job = attempt.job.after
        no_suggestions = bool(pseudolabel_job and pseudolabel_job.status != Status.DONE)
        attempt.job.result = {"folder": folder, "no_suggestions": no_suggestions}


def _choose_labels(attempt: Attempt) -> TrainingLabels:
    project, options = attempt.project, attempt.job.params
    in_training, seed = project.images.filter(split=Split.TRAIN), options["seed"]
    suggested = label_samples.suggestions_among(in_training, project, pseudolabels.load(attempt.job.after))
    certified = label_samples.labels_of(in_training.filter(origin=Origin.CERTIFIED))
    validation = label_samples.labels_of(held_out_outputs.scoring_images(project, Split.VAL))
    return TrainingLabels(
        labelled=label_samples.labels_of(training.labelled_images(project)),
        certified=label_samples.at_most(MOST_MACHINE_LABELS, certified, seed=seed),
        suggested=label_samples.at_most(MOST_MACHINE_LABELS, suggested, seed=seed),
        validation=label_samples.at_most(MOST_VALIDATION_LABELS, validation, seed=seed),
        unlabelled_ids=_unlabelled(project) if options["preset"] == "mixmatch" else np.empty(0, np.int64),
    )


def _unlabelled(project: Project) -> Ids:
    """A random sample, without unfamiliar images: MixMatch would teach the model to be sure of their class."""
    unfamiliar_ids = unfamiliar.image_ids(project)
    in_random_order = training.unlabelled_images(project).order_by("shuffle").values_list("pk", flat=True)
    ids = np.fromiter(in_random_order[: MOST_UNLABELLED + len(unfamiliar_ids)], np.int64)
    return ids[~np.isin(ids, unfamiliar_ids)][:MOST_UNLABELLED]


def load_data(attempt: Attempt, inputs: TrainingInputs) -> TrainingData:
    labels = inputs.labels
    # Validation is read whole after every epoch, so it has the first claim on the cache.
    parts = [labels.validation, labels.labelled, labels.certified, labels.suggested]
    frames = Frames(
        inputs.framing,
        [*(part.image_ids for part in parts), labels.unlabelled_ids],
        lambda done: attempt.report(attempt.job.progress, f"Reading images: {done:.0%}"),
    )
    frames.require_every_class(labels.labelled)
    validation, labelled, certified, suggested = (frames.examples(part, inputs.class_ids) for part in parts)
    attempt.job.result["unreadable_labels"] = len(labels.labelled.image_ids) - len(labelled)
    unlabelled = frames.rows(labels.unlabelled_ids)
    if attempt.job.params["preset"] == "mixmatch" and not len(unlabelled):
        raise Refusal("MixMatch has no unlabelled image to learn from: each is unfamiliar or cannot be read.")
    # Certified labels are many and easy, so the tuned preset keeps them to the suggestions' quarter of a batch.
    if attempt.job.params["preset"] == "tuned":
        suggested += certified
    else:
        labelled += certified
    return TrainingData(frames, inputs.framing.size, labelled, validation, suggested, unlabelled)
