"""Refresh a project's suggestions, disputes and label queue."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from labeler.models.projects import Project
from labeler.services.defects import defect_maps, defect_rounds
from labeler.services.embedding import vectors
from labeler.services.jobs.attempts import Attempt
from labeler.services.labelling import active_learning
from labeler.services.suggestions import refresh_inputs, specialist_rounds, suggestions, unfamiliar
from labeler.services.suggestions.refresh_inputs import Inputs
from labeler.services.suggestions.suggestions import EMPTY_SEAT, NEIGHBOUR, NewDispute, Suggested
from labeler.services.training import retraining
from labeler.services.unknowns import clusters
from mlworker.handlers import _discovery
from mlworker.handlers._survey import Survey, survey
from mlworker.ml.suggest import acquisition
from mlworker.ml.suggest.disputes import find_disputes
from mlworker.ml.suggest.suggester import UNFAMILIAR_CONFIDENCE
from mlworker.ml.suggest.vote import MISSING

ASKS = 90
SUSPECT_ASKS = 30
SURE_ENOUGH = 0.8  # Below this, a suggestion from a file stands against the vote.
TEST_SPLIT_WORTH = 0.5  # A label there teaches the probe but never the specialist.

Voted = tuple[Suggested, NDArray[np.void]]  # With each one's row of NEIGHBOUR.


def run(attempt: Attempt) -> dict[str, Any]:
    # NumPy, SciPy and FAISS each bring a BLAS, whose idle threads spin and slow the next one down.
    with threadpool_limits(1, user_api="blas"):
        return _refresh(attempt)


def _refresh(attempt: Attempt) -> dict[str, Any]:
    project = attempt.project
    inputs = refresh_inputs.read(project)
    encoding = vectors.active_encoding(project)
    found = survey(attempt, encoding, inputs, inputs.voters) if encoding else None

    attempt.report(0.7, "Storing the suggestions")
    snapshot = suggestions.draft(project=project, last_label_id=inputs.last_label_id)
    made, neighbours = _with_imported(project, inputs, *_voted(project, found))
    check = _novelty_check(found)
    strange = np.isin(made.image_ids, check.unfamiliar_ids if check else [])
    made.confidence[strange] = made.confidence[strange].clip(max=UNFAMILIAR_CONFIDENCE)  # A file's suggestion too.
    from_files = suggestions.without_votes(neighbours) & ~strange
    figures = _figures(found, made.image_ids[~strange & ~from_files])
    disputes = _disputes(project, found)
    suggestions.fill(snapshot=snapshot, made=made, neighbours=neighbours, disputes=disputes)
    useful, draws = _asks(project, inputs, found) if found else ([], [])
    with attempt.publishing():
        suggestions.publish(snapshot=snapshot, **figures)
        unfamiliar.publish(project=project, check=check)
        active_learning.replace(project=project, useful=useful, draws=draws, label_count=len(inputs.voters))
        specialist_rounds.request_if_due(snapshot=snapshot, inputs=inputs)
    suggestions.clear_before(snapshot=snapshot)
    if clusters.are_outdated(project):
        _discovery.search(attempt)
    retraining.start_if_due(project)
    defect_rounds.request_if_due(project)
    cells = found.searched_cells if found else None
    counts = {
        "suggested": len(made),
        "disputed": len(disputes),
        "unfamiliar": int(strange.sum()),
        "from_files": int(from_files.sum()),
    }
    return {**counts, "searched_cells": cells, **figures}


def _novelty_check(found: Survey | None) -> unfamiliar.Check | None:
    if not found or not found.suggester or not found.suggester.detector:
        return None
    predictions = found.predictions
    return unfamiliar.Check(found.suggester.detector.rule, found.image_ids[predictions.unfamiliar], predictions.novelty)


def _figures(found: Survey | None, covered_ids: NDArray[np.int64]) -> dict[str, Any]:
    """The errors are estimated on `covered_ids`: see `counts.Estimate`."""
    if not found or not found.suggester:
        return {"label_count": 0, "estimated_error": None}
    predictions, covered = found.predictions, np.isin(found.image_ids, covered_ids)
    return {
        "label_count": len(found.voters),
        "estimated_error": 1 - float(predictions.suggestions.confidence[covered].mean()) if covered.any() else None,
        "probe_error": 1 - float(predictions.probe_confidence[covered].mean()) if covered.any() else None,
        "specialist_share": found.suggester.source_share,
    }


def _voted(project: Project, found: Survey | None) -> Voted:
    if not found or not found.suggester:
        nothing = np.empty(0, np.int64)
        return Suggested(nothing, nothing, np.empty(0)), np.empty((0, project.neighbours), NEIGHBOUR)
    class_ids = np.array([image_class.pk for image_class in project.classes])
    rows = np.flatnonzero(found.predictions.suggestions.classes != MISSING)
    made = found.predictions.suggestions[rows]
    near = np.empty(made.neighbours.shape, NEIGHBOUR)
    near["image"] = np.where(made.neighbours == MISSING, EMPTY_SEAT, found.voters["id"][made.neighbours])
    near["image_class"] = class_ids[found.voters["class"]][made.neighbours]
    near["cosine"] = made.neighbour_cosines.clip(-1, 1)
    return Suggested(found.image_ids[rows], class_ids[made.classes], made.confidence.astype(float)), near


def _with_imported(project: Project, inputs: Inputs, ours: Suggested, near: NDArray[np.void]) -> Voted:
    """A file's suggestion stands where there is no vote, or a doubtful one for another class."""
    imported = [
        (image_id, project.classes[place].pk, confidence)
        for image_id, (place, confidence) in refresh_inputs.imported_suggestions(project).items()
        if place not in inputs.rejected.get(image_id, ())
    ]
    if not imported:
        return ours, near
    theirs = Suggested(*map(np.array, zip(*imported, strict=True)))
    _, voted, filed = np.intersect1d(ours.image_ids, theirs.image_ids, assume_unique=True, return_indices=True)
    overruled = (ours.class_ids[voted] != theirs.class_ids[filed]) & (ours.confidence[voted] < SURE_ENOUGH)
    theirs.confidence[filed] = np.minimum(theirs.confidence[filed], 1 - ours.confidence[voted])

    both = Suggested(*map(np.concatenate, zip(vars(ours).values(), vars(theirs).values(), strict=True)))
    nobody = np.full((len(theirs), project.neighbours), np.array((EMPTY_SEAT, EMPTY_SEAT, 0), NEIGHBOUR))
    standing = np.delete(np.arange(len(both)), np.r_[voted[overruled], len(ours) + filed[~overruled]])
    rows = standing[np.argsort(both.image_ids[standing])]
    return both[rows], np.concatenate([near, nobody])[rows]


def _disputes(project: Project, found: Survey | None) -> list[NewDispute]:
    if not found or not found.suggester:
        return []
    disputes = find_disputes(found.suggester)
    class_ids = [project.classes[place].pk for place in disputes.classes]
    return list(map(NewDispute, found.voters["label"][disputes.rows].tolist(), class_ids, disputes.doubt.tolist()))


def _asks(project: Project, inputs: Inputs, found: Survey) -> tuple[list[int], list[int]]:
    """The most useful images, and random draws. Both follow the project's own random order."""
    if project.queue_order != Project.QueueOrder.SMART:
        return [], []
    offered_ids = refresh_inputs.already_offered(project)
    unlabelled = inputs.unlabelled
    shuffled = unlabelled["id"][np.argsort(unlabelled["shuffle"])]
    shuffled = shuffled[~np.isin(shuffled, offered_ids)]
    draws, rest = np.split(shuffled, [min(ASKS, len(shuffled)) // (active_learning.RANDOM_EVERY - 1)])
    rows = np.searchsorted(found.image_ids, rest[np.isin(rest, found.image_ids)])

    pca_features, suggester = found.predictions.pca_features, found.suggester
    answered = np.concatenate([found.voter_pca_features, pca_features[np.isin(found.image_ids, offered_ids)]])
    classes_seen = len(np.unique(found.voters["class"]))
    if suggester and not acquisition.still_covering(len(found.voters), classes_seen, len(project.classes)):
        doubt = found.predictions.uncertainty[rows]
        if suggester.sources:
            doubt[np.isin(found.image_ids[rows], unlabelled["id"][unlabelled["test"]])] *= TEST_SPLIT_WORTH
        chosen = acquisition.choose_uncertain(pca_features[rows], doubt, answered, ASKS)
        chosen = acquisition.with_unfamiliar(
            chosen, pca_features[rows], found.predictions.unfamiliar[rows], answered, len(found.voters)
        )
    else:
        chosen = acquisition.choose_covering(pca_features[rows], answered, ASKS)
    suspects = np.array(defect_maps.top_suspect_ids(project, SUSPECT_ASKS), np.int64)
    useful = np.r_[suspects[np.isin(suspects, rest)], found.image_ids[rows[chosen]]]
    return list(dict.fromkeys(useful.tolist())), draws.tolist()
