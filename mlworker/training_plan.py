"""What a train job learns from."""

import json
from dataclasses import dataclass

from labeler.models.images import Split
from labeler.models.labels import Origin
from labeler.services import pseudolabels, stored_arrays, trained_models, training
from labeler.services.attempts import Attempt
from labeler.services.trained_models import Labelled, TrainingLabels
from mlworker import learning
from mlworker.frames import Frames, Framing, usual_size
from mlworker.ml.networks import WIDE_RESNET
from mlworker.ml.training import TrainingData

MOST_MACHINE_LABELS = 3_000  # Of suggestions, and of certified labels.
MOST_VALIDATION_LABELS = 500
MOST_UNLABELLED = 50_000
WIDE_RESNET_SIDE = 32


@dataclass(frozen=True)
class Plan:
    """What a job fixes at its first attempt, so that labels given and settings changed later do not reach it."""

    folder: str
    labels: TrainingLabels
    framing: Framing
    class_ids: list[int]
    class_names: list[str]


def fixed_plan(attempt: Attempt) -> Plan:
    project, options = attempt.project, attempt.job.params
    if "folder" not in attempt.job.result:
        training.check_ready(project, options["preset"])
        folder, labels = training.new_folder(project), _choose_labels(attempt)
        trained_models.save_training_labels(f"{folder}/labels.npz", labels)
        side = options["image_size"] or (WIDE_RESNET_SIDE if options["network"] == WIDE_RESNET else None)
        size = (side, side) if side and options["preset"] == "published" else usual_size(project, side)
        taught = set(labels.labelled.class_ids.tolist())
        facts = {
            "framing": vars(Framing(size, project.region, project.white_level)),
            "class_ids": [image_class.pk for image_class in project.classes if image_class.pk in taught],
            "class_names": [image_class.name for image_class in project.classes if image_class.pk in taught],
        }
        stored_arrays.save_bytes(f"{folder}/plan.json", json.dumps(facts).encode())
        with attempt.publishing():
            attempt.job.result = {"folder": folder}
    folder = attempt.job.result["folder"]
    facts = json.loads(stored_arrays.load_bytes(f"{folder}/plan.json"))
    framing = facts.pop("framing")
    labels = trained_models.load_training_labels(f"{folder}/labels.npz")
    return Plan(folder, labels, Framing(**framing | {"size": tuple(framing["size"])}), **facts)


def _choose_labels(attempt: Attempt) -> TrainingLabels:
    project, options = attempt.project, attempt.job.params
    in_training, seed = project.images.filter(split=Split.TRAIN), options["seed"]
    suggested = learning.suggestions_among(in_training, project, pseudolabels.load(attempt.job.after))
    certified = learning.labels_of(in_training.filter(origin=Origin.CERTIFIED))
    validation = learning.labels_of(trained_models.scoring_images(project, Split.VAL))
    unlabelled = training.unlabelled_images(project).order_by("shuffle")
    return TrainingLabels(
        labelled=learning.labels_of(training.labelled_images(project)),
        certified=learning.at_most(MOST_MACHINE_LABELS, certified, seed=seed),
        suggested=learning.at_most(MOST_MACHINE_LABELS, suggested, seed=seed),
        validation=learning.at_most(MOST_VALIDATION_LABELS, validation, seed=seed),
        unlabelled_ids=learning.ids_of(unlabelled[: MOST_UNLABELLED if options["preset"] == "mixmatch" else 0]),
    )


def load_data(attempt: Attempt, plan: Plan) -> TrainingData:
    labels = plan.labels
    parts: list[Labelled] = [labels.labelled, labels.validation, labels.certified, labels.suggested]
    frames = Frames(
        plan.framing,
        [*(part.image_ids for part in parts), labels.unlabelled_ids],
        lambda done: attempt.report(attempt.job.progress, f"Reading images: {done:.0%}"),
    )
    frames.require(labels.labelled)
    labelled, validation, certified, suggested = (frames.examples(part, plan.class_ids) for part in parts)
    attempt.job.result["unreadable_labels"] = len(labels.labelled.image_ids) - len(labelled)
    # Certified labels are many and easy, so they share the suggestions' quarter of a batch where there is one.
    if attempt.job.params["preset"] == "tuned":
        suggested += certified
    else:
        labelled += certified
    return TrainingData(frames, plan.framing.size, labelled, validation, suggested, frames.rows(labels.unlabelled_ids))
