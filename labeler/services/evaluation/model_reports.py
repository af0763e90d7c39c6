"""A model's scores, its mistakes, and how it compares with another."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from labeler.models.evaluations import Evaluation
from labeler.models.images import Split
from labeler.models.projects import Project
from labeler.models.tags import Tagging
from labeler.models.training import TrainedModel
from labeler.services.common import bulk
from labeler.services.evaluation import evaluation_sets, held_out_outputs, releases
from labeler.services.evaluation.evaluation_sets import Cases
from labeler.stats import intervals, scores
from labeler.wording import percent

MOST_MISTAKES = 200
MOST_TAGS = 100
SIGNIFICANCE = 0.05
LARGEST_MATRIX = 20  # Classes. A page shows no confusion matrix of more.
FIGURES = {
    "accuracy": "Accuracy",
    "escape_rate": "Bad called good",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "f05": "F0.5",
}
VERDICT_FIGURES = {
    "bad_passed": "Bad images that pass",
    "good_held": "Good images held back",
    "unsure": "Images called unsure",
    "unfamiliar": "Images called unfamiliar",
}


class Figure(NamedTuple):
    value: float | None
    interval: Sequence[float]
    too_few: bool

    def __str__(self) -> str:
        if self.value is None:
            return "too few to tell"
        spread = "too few to tell" if self.too_few else " to ".join(map(percent, self.interval))
        return f"{percent(self.value)} ({spread})"


def figure(measured: dict[str, Any], name: str) -> Figure:
    return Figure(measured[name], measured["intervals"].get(name, (0, 1)), name in measured["too_few"])


def side_by_side(columns: Sequence[dict[str, Any]]) -> list[tuple[str, list[Figure]]]:
    """A row for each figure, from results of `measure`."""
    shown = [name for name in FIGURES if name in columns[0]["intervals"]]
    return [(FIGURES[name], [figure(column, name) for column in columns]) for name in shown]


def on_the_line(columns: Sequence[dict[str, Any]]) -> list[tuple[str, list[Figure]]]:
    """The same for the verdicts. There are no rows while some verdicts are unknown."""
    shares = [column["verdicts"] for column in columns]
    return [
        (title, [Figure(*(each[name][key] for key in Figure._fields)) for each in shares])
        for name, title in VERDICT_FIGURES.items()
        if name in shares[0] and not any(column["unchecked"] for column in columns)
    ]


def cases_of(model: TrainedModel, evaluation: Evaluation | None) -> Cases:
    """Those of a label file or a folder, or by default the project's test labels."""
    return evaluation_sets.stored(evaluation) if evaluation and evaluation.source else evaluation_sets.held_out(model)


def measure(project: Project, found: Cases) -> dict[str, Any]:
    names = [image_class.name for image_class in project.classes]
    passing = releases.pass_index(project)
    measured = scores.measure(found.truth, found.predicted, found.groups, names, passing)
    return measured | {"verdicts": _verdicts(found, passing), "unchecked": int(found.unchecked.sum())}


def summary(model: TrainedModel, labels: evaluation_sets.HeldOutLabels) -> dict[str, Any]:
    """`measure` on today's test labels, with how many of those are `unscored`."""
    answers = held_out_outputs.stored(model)[Split.TEST]
    return measure(model.project, labels.cases(model, answers)) | {"unscored": len(answers.unscored(labels.image_ids))}


def report(model: TrainedModel, found: Cases, evaluation: Evaluation | None = None) -> dict[str, Any]:
    """It names no image, so it may go in a job's result."""
    project, is_own = model.project, not (evaluation and evaluation.source)
    evaluation = held_out_outputs.latest(model) if is_own else evaluation
    return measure(project, found) | {
        "model": model.number,
        "pass_threshold": releases.rule(model).pass_threshold if project.pass_class_id else None,
        "source": evaluation.source if evaluation else "",
        "unscored": held_out_outputs.count_unscored(model, Split.TEST) if is_own else 0,
        "left_out": evaluation.left_out if evaluation else {},
        "flattered": evaluation.leaked if evaluation else 0,
        "milliseconds": evaluation.milliseconds if evaluation else {},
        "random_draws": measure(project, found[found.random]) if is_own else None,
        "tags": _by_tag(project, found),
        "curve": _curve(project, found),
    }


def _by_tag(project: Project, found: Cases) -> list[dict[str, Any]]:
    tagged = defaultdict(list)
    names, hashes = dict(project.tags.values_list("pk", "name")), set(found.hashes.tolist())
    taggings = Tagging.objects.filter(tag__in=names).values_list("tag", "image__sha256")
    # Read from whichever side is shorter: looking a hash up costs about what reading four tags does.
    few = Tagging.objects.filter(tag__in=names).count() < 4 * len(hashes)
    for rows in [taggings] if few else (taggings.filter(image__sha256__in=batch) for batch in bulk.batches(hashes)):
        for tag_id, sha256 in rows:
            if sha256 in hashes:
                tagged[names[tag_id]].append(sha256)
    commonest = sorted(tagged, key=lambda name: (-len(tagged[name]), name))[:MOST_TAGS]
    in_order = found.hashes.tolist()
    masks = {name: np.fromiter(map(set(tagged[name]).__contains__, in_order), bool) for name in commonest}
    measured = [{"tag": name, **measure(project, found[mask])} for name, mask in masks.items()]
    return [{key: row[key] for key in row if key not in ("classes", "confusion")} for row in measured]


def _curve(project: Project, found: Cases) -> dict[str, Any]:
    """For the pass class or, with none, for every class against the rest."""
    passing = releases.pass_index(project)
    columns = np.arange(len(project.classes)) if passing is None else np.array([passing])
    return scores.precision_recall((found.truth[:, None] == columns).ravel(), found.probabilities[:, columns].ravel())


def _verdicts(found: Cases, passing: int | None) -> dict[str, Any]:
    """What the line would do with the images. One whose verdict is unknown is not counted."""
    everyone = ~found.unchecked
    counted = {"unsure": (~found.sure & ~found.unfamiliar, everyone), "unfamiliar": (found.unfamiliar, everyone)}
    if passing is not None:
        good = found.truth == passing
        counted |= {"bad_passed": (found.passed, everyone & ~good), "good_held": (~found.passed, everyone & good)}
    shares = {}
    for name, (hits, among) in counted.items():
        one = intervals.share(hits[among], found.groups[among])
        counts = {"count": int(hits[among].sum()), "images": one.images}
        shares[name] = {"value": one.value, "interval": [one.low, one.high], "too_few": one.too_few, **counts}
    return shares


def worst_first(found: Cases) -> Cases:
    """The mistakes: escapes, and then the most confident."""
    wrong = found[~found.right]
    order = np.lexsort((-wrong.probabilities.max(axis=1), ~wrong.passed))
    return wrong[order[:MOST_MISTAKES]]


def mistakes(project: Project, found: Cases) -> list[dict[str, Any]]:
    wrong = worst_first(found)
    here = project.images.filter(sha256__in=wrong.hashes.tolist()).values_list("sha256", "path", "pk")
    image_ids = {key: pk for sha256, path, pk in here for key in (sha256, (sha256, path))}
    return [
        {
            "image": image_ids.get((sha256, path)) or image_ids.get(sha256),
            "path": path,
            "sha256": sha256,
            "label": project.classes[truth],
            "predicted": project.classes[row.argmax()],
            "confidence": float(row.max()),
            "escape": passed,
        }
        for path, sha256, truth, row, passed in zip(
            wrong.paths.tolist(),
            wrong.hashes.tolist(),
            wrong.truth,
            wrong.probabilities,
            wrong.passed.tolist(),
            strict=True,
        )
    ]


def compare(first: TrainedModel, second: TrainedModel) -> dict[str, Any]:
    """On the test images that both have been run on."""
    project = second.project = first.project
    labels = evaluation_sets.HeldOutLabels(project)
    answers = [held_out_outputs.stored(model)[Split.TEST] for model in (first, second)]
    one, other = map(labels.cases, (first, second), answers)
    _, rows, other_rows = np.intersect1d(one.hashes + one.paths, other.hashes + other.paths, return_indices=True)
    one, other = one[rows], other[other_rows]
    gains = one.right.astype(np.int64) - other.right
    lead, p_value = intervals.sign_test(gains, one.groups)
    decided = p_value < SIGNIFICANCE and lead * gains.sum() > 0
    return {
        "images": len(one),
        "unscored": len(np.union1d(*(each.unscored(labels.image_ids) for each in answers))),
        "models": [
            {"model": model.number, "only_right": int((gains == sign).sum()), **measure(project, found)}
            for model, found, sign in ((first, one, 1), (second, other, -1))
        ],
        "p_value": p_value,
        "better": (first if lead > 0 else second).number if decided else None,
    }
