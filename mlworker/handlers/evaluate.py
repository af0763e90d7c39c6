"""Run a stored model on labelled images that it has never seen."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np
from django.core.files.storage import default_storage
from numpy.typing import NDArray

from labeler import paths
from labeler.models.evaluations import Evaluation
from labeler.models.images import Image, Split
from labeler.models.projects import Project
from labeler.models.training import TrainedModel
from labeler.services.common import bulk, parallel, pictures, stored_arrays
from labeler.services.evaluation import (
    evaluation_sets,
    evaluations,
    heat_maps,
    held_out_outputs,
    model_reports,
    operating_points,
)
from labeler.services.evaluation.held_out_outputs import SAME_GROUP, UNREADABLE
from labeler.services.images import groups, naming, reading, sources
from labeler.services.jobs.attempts import Attempt
from labeler.services.line import predictions
from labeler.services.training import trained_models, training_labels
from station import decoder
from station.errors import Refusal

TIMED = 50
SAMPLES_A_BATCH = 32
LEARNED = "the model learned from them"


class Sample(NamedTuple):
    path: str
    class_id: int
    group: object
    data: bytes | None


class Answered(NamedTuple):
    data: bytes
    sha256: str
    fingerprint: int
    probabilities: NDArray[np.float32]
    novelty: float | None


def run(attempt: Attempt) -> dict[str, Any]:
    params = attempt.job.params
    model = evaluations.find_model(attempt.project, params["model"])
    trained_models.load(model)
    file = f"{model.folder}/evaluation-{uuid4().hex}.npz"
    evaluation = Evaluation(model=model, source=params.get("source", ""), file=file)
    if evaluation.source:
        _score_samples(attempt, evaluation)
    else:
        _score_held_out(attempt, evaluation)
    replaced = None if evaluation.source else held_out_outputs.latest(model)
    with attempt.publishing():
        evaluation.save()
        if replaced:
            replaced.delete()
        if not evaluation.source:
            operating_points.refit(model=model)
        # Read again, so that the result has the operating point and the classes of this moment.
        evaluation.model = model = Project.objects.get(pk=model.project_id).trained_models.get(pk=model.pk)
        result = model_reports.report(model, model_reports.cases_of(model, evaluation), evaluation)
        attempt.finish(result := result | {"evaluation": evaluation.pk})
    for spent in filter(None, (replaced.file if replaced else "", params.get("upload"), params.get("labels"))):
        default_storage.delete(spent)
    return result


def _score_held_out(attempt: Attempt, evaluation: Evaluation) -> None:
    """Only the images that it has not yet been run on."""
    model = evaluation.model
    answers, evaluation.left_out = held_out_outputs.complete(
        model, held_out_outputs.stored(model), lambda done: attempt.report(done, f"Scoring {model.name}")
    )
    held_out_outputs.save(evaluation.file, answers)
    hashes = model.project.images.order_by("shuffle").values_list("sha256", flat=True)[:TIMED]
    evaluation.milliseconds = _timing(model, [data for data in map(_stored, hashes) if data])


def _score_samples(attempt: Attempt, evaluation: Evaluation) -> None:
    model, params = evaluation.model, attempt.job.params
    seen = training_labels.Seen(model, with_validation=True)
    left_out = Counter(
        {"not in the project": params.get("absent", 0), "not labelled blind": params.get("not_blind", 0)}
    )
    samples = _listed(attempt) if "labels" in params else _in_class_folders(attempt, left_out)
    rows, timed, group_numbers, kept_mistakes = [], list[bytes](), dict[object, int](), 0
    for sample, found in parallel.pairs(partial(_answer, model, seen), bulk.batches(samples, SAMPLES_A_BATCH)):
        if isinstance(found, str):
            left_out[found] += 1
            continue
        same_bytes = _group_of(model.project, sha256=found.sha256)
        copy = same_bytes or _group_of(model.project, fingerprint=found.fingerprint)
        group = sample.group if copy is None or "labels" in params else copy
        if group in seen.groups and not params["seen_groups"]:
            left_out[SAME_GROUP] += 1
            continue
        evaluation.leaked += group in seen.groups
        number = group_numbers.setdefault(group, len(group_numbers))
        rows.append((sample.path, found.sha256, number, sample.class_id, found.probabilities, found.novelty))
        timed += [found.data][: TIMED - len(timed)]
        is_mistake = model.class_ids[found.probabilities.argmax()] != sample.class_id
        if is_mistake and same_bytes is None and (kept_mistakes := kept_mistakes + 1) <= heat_maps.MOST_KEPT:
            heat_maps.keep(model, found.sha256, found.data)
    evaluation.left_out = +left_out
    if not rows:
        reasons = "; ".join(f"{why}: {count:,}" for why, count in evaluation.left_out.items())
        hint = " To score those of its groups all the same, allow seen groups." if left_out[SAME_GROUP] else ""
        raise Refusal(f"No image of {evaluation.source} can score {model.name} ({reasons or 'it has none'}).{hint}")
    names = ("paths", "hashes", "groups", "class_ids", "probabilities", "novelty")
    columns = dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))
    if not model.checks_novelty:
        del columns["novelty"]
    stored_arrays.save(evaluation.file, version=evaluation_sets.FORMAT, **columns)
    evaluation.milliseconds = _timing(model, timed)


def _group_of(project: Project, **likeness: object) -> int | None:
    return next(iter(project.images.filter(**likeness).values_list("group", flat=True)[:1]), None)


def _listed(attempt: Attempt) -> Iterator[Sample]:
    arrays = stored_arrays.load(attempt.job.params["labels"], version=evaluation_sets.FORMAT)
    labels = dict(zip(arrays["image_ids"].tolist(), arrays["class_ids"].tolist(), strict=True))
    for number, batch in enumerate(bulk.batches(labels, 100)):
        attempt.report(100 * number / len(labels), "Scoring")
        for image in Image.objects.filter(pk__in=batch):
            yield Sample(image.path, labels[image.pk], image.group_id, _stored(image.sha256))


def _in_class_folders(attempt: Attempt, left_out: Counter[str]) -> Iterator[Sample]:
    """Grouped as an import would group them, so a new frame of a clip that the model saw is known as such."""
    params, reader = attempt.job.params, naming.Reader(attempt.project)
    with ExitStack() as stack:
        if "upload" in params:
            upload = stack.enter_context(default_storage.open(params["upload"]))
            source: sources.Source = stack.enter_context(closing(sources.Zip(upload)))
        else:
            source = stack.enter_context(sources.open_source(params["location"]))
        listing = stack.enter_context(closing(reading.Listing(source)))
        listed = {paths.printable(entry.path).replace("\\", "/"): entry for _, entry in listing.entries(videos=False)}
        folders = {path: reader.folder(path.rpartition("/")[0]) for path in listed}
        has_splits = any(folder.split == Split.TEST for folder in folders.values())
        wanted = {path: folder for path, folder in folders.items() if folder.split == Split.TEST or not has_splits}
        labels = {path: folder.class_id for path, folder in wanted.items() if folder.class_id}
        left_out["in no folder that is named for a class"] = len(wanted) - len(labels)
        planner = groups.Planner(attempt.project)
        planner.plan(labels)
        files = reading.images(source, map(listed.__getitem__, labels))
        for done, (path, file) in enumerate(zip(labels, files, strict=True)):
            attempt.report(done / len(labels), "Scoring")
            group = planner.places[path].group
            # Numbers alone do not tie a new file to a recording: every day's camera starts at img_0001.
            is_known = group.pk and (reader.name(path).is_clip or reader.pattern_key(path))
            yield Sample(path, labels[path], group.pk if is_known else group.name, None if file.fault else file.data)


def _stored(sha256: str) -> bytes | None:
    try:
        return pictures.read(sha256)
    except FileNotFoundError:
        return None


def _answer(model: TrainedModel, seen: training_labels.Seen, sample: Sample) -> Answered | str:
    """Or why the sample is left out. A copy with other metadata, or in another lossless format, is the same image."""
    if sample.data is None:
        return UNREADABLE
    if (sha256 := hashlib.sha256(sample.data).hexdigest()) in seen.hashes:
        return LEARNED
    try:
        if (fingerprint := decoder.examine(sample.data).fingerprint) in seen.fingerprints:
            return LEARNED
    except decoder.BadImage:
        return UNREADABLE
    output = predictions.predict(model, decoder.Decoder(sample.data, white=model.white_level))
    return UNREADABLE if isinstance(output, str) else Answered(sample.data, sha256, fingerprint, *output)


def _timing(model: TrainedModel, files: list[bytes]) -> dict[str, float]:
    times = []
    for data in files[:1] + files:  # The first run only warms up.
        start = perf_counter()
        with suppress(decoder.BadImage):
            trained_models.classify(model, data)
            times.append(1000 * (perf_counter() - start))
    if len(times) < 2:
        return {}
    figures = np.round([np.mean(times[1:]), *np.percentile(times[1:], [25, 50, 75])], 2).tolist()
    return dict(zip(("mean", "q1", "median", "q3"), figures, strict=True))
