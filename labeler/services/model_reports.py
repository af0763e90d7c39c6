"""A model's scores, its mistakes, and how it compares with another."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from labeler import intervals, scores
from labeler.models.evaluations import Evaluation
from labeler.models.images import Split
from labeler.models.projects import Project
from labeler.models.tags import Tagging
from labeler.models.training import TrainedModel
from labeler.services import bulk, cases, held_out_answers, releases
from labeler.services.cases import Cases
from labeler.wording import percent

MOST_MISTAKES = 200
MOST_TAGS = 100
LARGEST_MATRIX = 20  # Classes. A page shows no confusion matrix of more.
FIGURES = {
    "accuracy": "Accuracy",
    "escape_rate": "Escapes",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "f05": "F0.5",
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


def cases_of(model: TrainedModel, evaluation: Evaluation | None) -> Cases:
    """Those of a label file or a folder, or by default the project's test labels."""
    return cases.stored(evaluation) if evaluation and evaluation.source else cases.held_out(model, Split.TEST)


def measure(project: Project, found: Cases) -> dict[str, Any]:
    names = [image_class.name for image_class in project.classes]
    return scores.measure(found.truth, found.predicted, found.groups, names, cases.pass_index(project))


def report(model: TrainedModel, found: Cases, evaluation: Evaluation | None = None) -> dict[str, Any]:
    """It names no image, so it may go in a job's result."""
    project, is_own = model.project, not (evaluation and evaluation.source)
    evaluation = held_out_answers.latest(model) if is_own else evaluation
    left_out = evaluation.left_out if evaluation else {}
    waiting = held_out_answers.scoring_images(project, Split.TEST).count() - len(found) - sum(left_out.values())
    return measure(project, found) | {
        "model": model.number,
        "source": evaluation.source if evaluation else "",
        "unscored": max(0, waiting) if is_own else 0,
        "left_out": left_out,
        "flattered": evaluation.flattered if evaluation else 0,
        "milliseconds": evaluation.milliseconds if evaluation else {},
        "random_draws": measure(project, found[found.random]) if is_own else None,
        "tags": _by_tag(project, found),
        "curve": _curve(project, found),
        "verdicts": _verdicts(model, found),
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
    passing = cases.pass_index(project)
    columns = np.arange(len(project.classes)) if passing is None else np.array([passing])
    return scores.precision_recall((found.truth[:, None] == columns).ravel(), found.probabilities[:, columns].ravel())


def _verdicts(model: TrainedModel, found: Cases) -> dict[str, Any]:
    """What the line would see, where `unsure` is no pass."""
    sure = scores.sure(found.probabilities, releases.thresholds(model))
    shares = {"unsure": intervals.share(~sure, found.groups)}
    if (passing := cases.pass_index(model.project)) is not None:
        passed, good = sure & (found.predicted == passing), found.truth == passing
        shares["bad_passed"] = intervals.share(passed[~good], found.groups[~good])
        shares["good_held"] = intervals.share(~passed[good], found.groups[good])
    return {
        name: {"value": one.value, "interval": [one.low, one.high], "images": one.images, "too_few": one.too_few}
        for name, one in shares.items()
    }


def worst_first(project: Project, found: Cases) -> Cases:
    """The mistakes: escapes, and then the most confident."""
    wrong = found[~found.right]
    order = np.lexsort((-wrong.probabilities.max(axis=1), wrong.predicted != cases.pass_index(project)))
    return wrong[order[:MOST_MISTAKES]]


def mistakes(project: Project, found: Cases) -> list[dict[str, Any]]:
    wrong = worst_first(project, found)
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
            "escape": project.classes[row.argmax()].pk == project.pass_class_id,
        }
        for path, sha256, truth, row in zip(
            wrong.paths.tolist(), wrong.hashes.tolist(), wrong.truth, wrong.probabilities, strict=True
        )
    ]


def compare(first: TrainedModel, second: TrainedModel) -> dict[str, Any]:
    """On the test images that both have been run on."""
    project = second.project = first.project
    one, other = (cases.held_out(model, Split.TEST) for model in (first, second))
    _, rows, other_rows = np.intersect1d(one.hashes + one.paths, other.hashes + other.paths, return_indices=True)
    one, other = one[rows], other[other_rows]
    gains = one.right.astype(np.int64) - other.right
    tie = intervals.chance_of_tie(gains, one.groups)
    lead = np.sign(np.bincount(np.unique(one.groups, return_inverse=True)[1], gains)).sum()
    decided = tie < 0.05 and lead * gains.sum() > 0
    return {
        "images": len(one),
        "unscored": held_out_answers.scoring_images(project, Split.TEST).count() - len(one),
        "models": [
            {"model": model.number, "only_right": int((gains == sign).sum()), **measure(project, found)}
            for model, found, sign in ((first, one, 1), (second, other, -1))
        ],
        "p_value": tie,
        "better": (first if lead > 0 else second).number if decided else None,
    }
