"""Measure each of a project's encodings on the same labels, each label predicted without its own group."""

from functools import reduce
from typing import Any

import numpy as np

from labeler.services.embedding import encodings, vectors
from labeler.services.jobs.attempts import Attempt
from mlworker.ml.core.arrays import Ints
from mlworker.ml.suggest.held_out import held_out_error

MIN_COVERAGE = 0.5  # An encoding with fewer of the labels would shrink the sample for all.


def run(attempt: Attempt) -> dict[str, Any]:
    project = attempt.project
    labels = np.array(encodings.comparison_labels(project), np.int64).reshape(-1, 3)
    loaded = {each.pk: vectors.load(each, labels[:, 0]) for each in encodings.usable(project) if not each.problem}
    most = max((len(ids) for ids, _ in loaded.values()), default=0)
    loaded = {pk: found for pk, found in loaded.items() if len(found[0]) > MIN_COVERAGE * most}
    shared = reduce(np.intersect1d, (ids for ids, _ in loaded.values()), np.sort(labels[:, 0]))
    _, classes, groups = labels[_rows_of(labels[:, 0], shared)].T
    errors: dict[int, float] = {}
    if len(np.unique(classes)) > 1:
        for pk, (ids, embeddings) in loaded.items():
            attempt.report(len(errors) / len(loaded))
            features = embeddings[_rows_of(ids, shared)].astype(np.float32)
            errors[pk] = held_out_error(features, classes, groups, k=project.neighbours)
    with attempt.publishing():
        encodings.record_errors(project=project, errors=errors, labels=len(shared))
    return {"labels": len(shared), "compared": len(errors)}


def _rows_of(ids: Ints, wanted: Ints) -> Ints:
    return np.intersect1d(ids, wanted, return_indices=True)[1]
