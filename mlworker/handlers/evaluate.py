"""Run a stored model on labelled images that it has never seen."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing
from time import perf_counter
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np
from django.core.files.storage import default_storage

from labeler import paths
from labeler.errors import Refusal
from labeler.models.evaluations import Evaluation
from labeler.models.images import Image, Split
from labeler.models.training import TrainedModel
from labeler.services import (
    bulk,
    cases,
    evaluations,
    groups,
    heat_maps,
    model_reports,
    naming,
    pictures,
    reading,
    sources,
    stored_arrays,
    trained_models,
)
from labeler.services.attempts import Attempt

TIMED = 50
LEARNED, SAME_GROUP, UNREADABLE = "the model learned from them", "it learned from their groups", "unreadable"


class Sample(NamedTuple):
    path: str
    class_id: int
    group: object
    data: bytes | None


class Seen:
    """The bytes and groups of the images that shaped a model."""

    def __init__(self, model: TrainedModel, *, with_validation: bool) -> None:
        labels = trained_models.training_labels(model)
        parts = [labels.labelled, labels.certified, labels.suggested, *([labels.validation] * with_validation)]
        image_ids = np.concatenate([labels.unlabelled_ids, *(part.image_ids for part in parts)])
        self.hashes, self.groups = set[str](), set[object]()
        for batch in bulk.batches(image_ids.tolist()):
            for sha256, group in Image.objects.filter(pk__in=batch).values_list("sha256", "group"):
                self.hashes.add(sha256)
                self.groups.add(group)


def run(attempt: Attempt) -> dict[str, Any]:
    params = attempt.job.params
    model = evaluations.find_model(attempt.project, params["model"])
    trained_models.classifier(model)
    file = f"{model.folder}/evaluation-{uuid4().hex}.npz"
    evaluation = Evaluation(model=model, source=params.get("source", ""), file=file)
    if evaluation.source:
        _score_samples(attempt, evaluation)
    else:
        _score_held_out(attempt, evaluation)
    replaced = None if evaluation.source else cases.latest(model)
    with attempt.publishing():
        evaluation.save()
        if replaced:
            replaced.delete()
        result = model_reports.report(model, model_reports.cases_of(model, evaluation), evaluation)
        attempt.finish(result := result | {"evaluation": evaluation.pk})
    for spent in filter(None, (replaced.file if replaced else "", params.get("upload"), params.get("labels"))):
        default_storage.delete(spent)
    return result


def _score_held_out(attempt: Attempt, evaluation: Evaluation) -> None:
    """Only the images that it has not yet been run on."""
    model = evaluation.model
    arrays: dict[str, Any] = {}
    for done, split in enumerate((Split.VAL, Split.TEST)):
        known, seen = cases.known(model, split), Seen(model, with_validation=split == Split.TEST)
        rows = list(trained_models.scoring_images(model.project, split).values_list("pk", "sha256", "group"))
        unseen = {pk: sha256 for pk, sha256, group in rows if group not in seen.groups and sha256 not in seen.hashes}
        answers = {
            pk: row for pk, row in zip(known.image_ids.tolist(), known.probabilities, strict=True) if pk in unseen
        }
        new = [pk for pk in unseen if pk not in answers]
        read = trained_models.for_each_file(lambda data: trained_models.read(model, data), map(unseen.__getitem__, new))
        for index, (pk, answer) in enumerate(zip(new, read, strict=True)):
            attempt.report((done + index / len(new)) / 2, f"Scoring {model.name}")
            if answer:
                answers[pk] = answer.probabilities
        arrays[f"{split}_image_ids"] = np.array(list(answers), np.int64)
        arrays[f"{split}_probabilities"] = np.array(list(answers.values()), np.float32).reshape(
            -1, len(model.class_ids)
        )
        evaluation.left_out = +Counter({SAME_GROUP: len(rows) - len(unseen), UNREADABLE: len(unseen) - len(answers)})
    stored_arrays.save(evaluation.file, version=cases.FORMAT, **arrays)
    hashes = model.project.images.order_by("shuffle").values_list("sha256", flat=True)[:TIMED]
    evaluation.milliseconds = _timing(model, [data for data in map(_stored, hashes) if data])


def _score_samples(attempt: Attempt, evaluation: Evaluation) -> None:
    model, params = evaluation.model, attempt.job.params
    seen, left_out = Seen(model, with_validation=True), Counter({"not in the project": params.get("absent", 0)})
    rows, timed, group_numbers, kept_mistakes = [], list[bytes](), dict[object, int](), 0
    for sample in _listed(attempt) if "labels" in params else _in_class_folders(attempt, left_out):
        sha256 = hashlib.sha256(sample.data or b"").hexdigest()
        twin = model.project.images.filter(sha256=sha256).values_list("group", flat=True).first()
        group = sample.group if twin is None or "labels" in params else twin
        if sha256 in seen.hashes or (group in seen.groups and not params["seen_groups"]):
            left_out[LEARNED if sha256 in seen.hashes else SAME_GROUP] += 1
        elif (probabilities := _answer(model, sample.data)) is None or sample.data is None:
            left_out[UNREADABLE] += 1
        else:
            evaluation.flattered += group in seen.groups
            number = group_numbers.setdefault(group, len(group_numbers))
            rows.append((sample.path, sha256, number, sample.class_id, probabilities))
            timed += [sample.data][: TIMED - len(timed)]
            is_mistake = model.class_ids[probabilities.argmax()] != sample.class_id
            if is_mistake and twin is None and (kept_mistakes := kept_mistakes + 1) <= heat_maps.MOST_KEPT:
                heat_maps.keep(model, sha256, sample.data)
    evaluation.left_out = +left_out
    if not rows:
        reasons = "; ".join(f"{why}: {count:,}" for why, count in evaluation.left_out.items())
        hint = " To score those of its groups all the same, allow seen groups." if left_out[SAME_GROUP] else ""
        raise Refusal(f"No image of {evaluation.source} can score {model.name} ({reasons or 'it has none'}).{hint}")
    names = ("paths", "hashes", "groups", "class_ids", "probabilities")
    columns = dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))
    stored_arrays.save(evaluation.file, version=cases.FORMAT, **columns)
    evaluation.milliseconds = _timing(model, timed)


def _listed(attempt: Attempt) -> Iterator[Sample]:
    arrays = stored_arrays.load(attempt.job.params["labels"], version=cases.FORMAT)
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


def _answer(model: TrainedModel, data: bytes | None) -> Any:
    try:
        return trained_models.read(model, data).probabilities if data else None
    except Refusal:
        return None


def _timing(model: TrainedModel, files: list[bytes]) -> dict[str, float]:
    times = []
    for data in files[:1] + files:  # The first run only warms up.
        start = perf_counter()
        if _answer(model, data) is not None:
            times.append(1000 * (perf_counter() - start))
    if len(times) < 2:
        return {}
    figures = np.round([np.mean(times[1:]), *np.percentile(times[1:], [25, 50, 75])], 2).tolist()
    return dict(zip(("mean", "q1", "median", "q3"), figures, strict=True))
