"""Cross-validate every learner of bags on the project's labels, beside the vote on whole images."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from django.utils import timezone

from labeler.models import Project
from labeler.models.jobs import Status
from labeler.services.defects import defect_examples, defects
from labeler.services.embedding import patch_bags, vectors
from labeler.services.jobs import jobs
from labeler.services.jobs.attempts import Attempt
from mlworker.bag_examples import collect_bags
from mlworker.ml.defects.mil.bags import Bag
from mlworker.ml.defects.mil.comparison import NAMES, CrossValidation
from mlworker.ml.defects.mil.detector import whole_groups
from station.errors import Refusal


def run(attempt: Attempt) -> dict[str, Any]:
    project, drawing = attempt.project, attempt.job.after
    if drawing and drawing.status != Status.DONE:
        raise Refusal(drawing.message or "Embedding the patches was cancelled.")
    validation, image_ids = _cross_validation(project, attempt.job.result.get("image_ids"))
    learners: list[dict[str, Any]] = attempt.job.result.get("learners", [])

    def report(share: float) -> None:
        attempt.report((len(learners) + share) / len(NAMES), defects.TITLES[NAMES[len(learners)]])

    for name in NAMES[len(learners) :]:
        learners.append(validation.run(name, report))
        with attempt.publishing():
            attempt.job.result = {"learners": learners, "image_ids": image_ids}
        if len(learners) < len(NAMES) and jobs.ready("suggest").exists():
            attempt.continue_later()  # Suggestions must not wait for all of it.
            return {}
    result = {
        "learners": learners,
        "labels": len(image_ids),
        "defective": int(np.count_nonzero(validation.classes)),
        "by_group": bool(whole_groups(validation.groups, validation.classes).all()),
        "patches_win": defects.patches_win(learners),
        "compared": timezone.now().isoformat(),
    }
    with attempt.publishing():
        defects.record_comparison(project=project, result=result)
        attempt.finish(result)
    return result


def _cross_validation(project: Project, only: list[int] | None) -> tuple[CrossValidation, list[int]]:
    """On the labelled images that have a bag and a vector. A resumed job passes the images that it began with."""
    examples = [each for each in defect_examples.examples(project) if each.class_id]
    encoding = vectors.active_encoding(project)
    if encoding is None:
        raise Refusal("The images have no vectors yet. Compare the learners once they are embedded.")
    ids, rows = vectors.load(encoding, only or [each.image_id for each in examples])
    row_of = {pk: row for row, pk in enumerate(ids.tolist())}
    embedded = [each.image_id for each in examples if each.image_id in row_of]
    labelled = collect_bags(project, examples, _stored(project, embedded))
    if not labelled.has_both(defects.FEWEST_TO_COMPARE):
        raise Refusal(defects.why_not_compare(project) or "Too few of the labelled images are embedded yet.")
    whole = rows[[row_of[pk] for pk in labelled.image_ids]].astype(np.float32)
    targets, count = labelled.targets(), labelled.defect_count
    validation = CrossValidation(labelled.bags, whole, targets, labelled.groups, count, project.neighbours)
    return validation, labelled.image_ids


def _stored(project: Project, image_ids: list[int]) -> Iterator[tuple[int, Bag]]:
    files = dict(project.stored_bags.filter(pk__in=image_ids).values_list("pk", "file"))
    for pk in image_ids:
        if pk in files and (grid := patch_bags.load(files[pk])) is not None:
            yield pk, Bag(grid)
