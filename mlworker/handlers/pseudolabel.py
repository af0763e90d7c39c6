"""Make suggestions to train on, as if the test split had no labels."""

from typing import Any

import numpy as np

from labeler.services.embedding import vectors
from labeler.services.jobs import jobs
from labeler.services.jobs.attempts import Attempt
from labeler.services.suggestions import pseudolabels, refresh_inputs
from mlworker.handlers._survey import survey
from mlworker.ml.suggest.vote import MISSING


def run(attempt: Attempt) -> dict[str, Any]:
    project = attempt.project
    inputs = refresh_inputs.read(project)
    encoding = vectors.active_encoding(project)
    chosen = pseudolabels.NONE
    if encoding and (found := survey(attempt, encoding, inputs, inputs.voters[~inputs.voters["test"]])):
        made = found.predictions.suggestions
        kept = (made.classes != MISSING) & ~np.isin(found.image_ids, inputs.images["id"][inputs.images["test"]])
        kept &= ~found.predictions.unfamiliar
        class_ids = np.array([image_class.pk for image_class in project.classes])
        chosen = pseudolabels.Pseudolabels(found.image_ids[kept], class_ids[made.classes[kept]], made.confidence[kept])
    pseudolabels.store(job=attempt.job, pseudolabels=chosen)
    result = {"suggestions": len(chosen.image_ids)}
    with attempt.publishing():
        attempt.finish(result)
        if attempt.job.params.get("for_specialist"):
            jobs.ensure(project=project, kind="specialist")
    pseudolabels.clear_unneeded(project=project)
    return result
