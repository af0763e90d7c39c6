"""Whether an image is unlike all the labelled ones: a score, and a threshold on it."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from mlworker.ml.core.arrays import Floats, Ints, Mask
from mlworker.ml.core.sampling import sample_evenly
from mlworker.ml.novelty import novelty_thresholds as thresholds
from mlworker.ml.novelty.novelty_scores import Score, fit_score, view_of

DEFAULT_SCORE = "neighbour"
FEWEST_LABELS = 10
EVEN_SAMPLE, ODDITIES = 640, 128  # Together they bound what an image costs, however many labels there are.
UNKNOWN_SHARES = (0.1, 0.5)  # The least and the most that cross-class validation reckons with.
# Shares of the held-out labels that lie above a threshold.
ALIKE_CLASSES = 0.1  # Cross-class validation gives up so many only where the classes cannot be told apart by looks.
MOST_MISTAKEN = 0.05
# While a class has none of the n labels, that share is 10 / n, within these bounds.
UNSEEN_LABELS, UNSEEN_SHARES = 10, (0.02, 0.1)

UNFAMILIAR = 1.0

Rule = Literal["cross_class", "held_out", "missing_class"]


@dataclass(frozen=True)
class Detector:
    score: Score
    typical: float
    threshold: float
    rule: Rule

    def __call__(self, features: Floats) -> Floats:
        """Novelty: 0 for a typical image of a known class, and above 1 for an unfamiliar one."""
        return np.asarray((self.score(view_of(features)) - self.typical) / (self.threshold - self.typical), np.float32)


class Pool(NamedTuple):
    """A random sample of the unlabelled images that the detector is for."""

    features: Floats
    beside_labels: Mask  # Its group has a label.


def fit_detector(
    features: Floats,
    classes: Ints,
    groups: Ints,
    *,
    score: str = DEFAULT_SCORE,
    pool: Pool | None = None,
    class_missing: bool = False,
) -> Detector | None:
    """None with too few labels. With no `pool`, it is for images of new groups, among which few are unknown."""
    if len(classes) < FEWEST_LABELS:
        return None
    views = view_of(features)
    rows, ordinary = _references(views, classes)
    labels = _Labels(score, views[rows], classes[rows], groups[rows], ordinary)
    whole = fit_score(score, labels.views, labels.classes)
    held_out = labels.held_out()
    typical, threshold = float(np.median(held_out)), thresholds.fence(held_out)
    rule: Rule = "held_out"
    if len(np.unique(classes)) > 2 and (found := _cross_class(labels, whole, held_out, pool)):
        (typical, threshold), rule = found, "cross_class"
    if class_missing:
        wary = float(np.quantile(held_out, 1 - np.clip(UNSEEN_LABELS / len(features), *UNSEEN_SHARES)))
        if wary < threshold:
            threshold, rule = wary, "missing_class"
    return Detector(whole, typical, max(threshold, typical + thresholds.NARROWEST), rule)


@dataclass(frozen=True)
class _Labels:
    score: str
    views: Floats
    classes: Ints
    groups: Ints
    ordinary: Mask  # The others are never held out as known: they would pass for more of the images than they are.

    def without(self, taught: Mask, tried: Mask) -> Floats:
        return fit_score(self.score, self.views[taught], self.classes[taught])(self.views[tried])

    def held_out(self) -> Floats:
        return thresholds.held_out_scores(self.without, thresholds.folds_of(self.groups, self.classes))[self.ordinary]

    def trials(self) -> list[thresholds.Trial]:
        folds = np.where(self.ordinary, thresholds.folds_of(self.groups, self.classes), -1)
        return list(thresholds.leave_classes_out(self.without, self.classes, folds))


def _cross_class(labels: _Labels, whole: Score, held_out: Floats, pool: Pool | None) -> tuple[float, float] | None:
    """The typical score and the threshold. None where the classes look so alike that leaving one out tells nothing."""
    excess = 0.0
    if pool and len(pool.features):
        scores = whole(view_of(pool.features))
        # Images beside a label score lower than those of a new group, so hold out as many in that way as the pool has.
        # Of the new groups' images, half of the known ones score below the median, and hardly an unknown one.
        if beside := pool.beside_labels.sum():
            share = beside / (beside + 2 * np.sum(scores[~pool.beside_labels] < np.median(held_out)))
            labels = replace(labels, groups=thresholds.break_up(labels.groups, share))
            held_out = labels.held_out()
        excess = thresholds.excess_share(held_out, scores)
    trials = labels.trials()
    best = thresholds.best_mean_f1(trials, float(np.clip(excess, *UNKNOWN_SHARES))) if trials else -np.inf
    if np.mean(held_out > best) > ALIKE_CLASSES and excess <= UNKNOWN_SHARES[0]:
        return None
    return float(np.median(held_out)), max(best, float(np.quantile(held_out, 1 - MOST_MISTAKEN)))


def _references(views: Floats, classes: Ints) -> tuple[Ints, Mask]:
    """All the labels or, of very many, an even sample and those least like it, so that a rare look stays known.

    The mask leaves out the latter.
    """
    if len(views) <= EVEN_SAMPLE + ODDITIES:
        return np.arange(len(views)), np.ones(len(views), dtype=bool)
    sample = sample_evenly(classes, EVEN_SAMPLE, np.random.default_rng(0))
    sampled = views[sample].T
    likeness = np.concatenate([(part @ sampled).max(axis=1) for part in np.array_split(views, 1 + len(views) // 4_096)])
    likeness[sample] = np.inf
    odd = np.argsort(likeness)[: min(4 * ODDITIES, len(views) - EVEN_SAMPLE)]
    likeness, between, chosen = likeness[odd], views[odd] @ views[odd].T, []
    for _ in range(ODDITIES):
        chosen.append(oddest := likeness.argmin())
        likeness = np.maximum(likeness, between[oddest])
        likeness[oddest] = np.inf
    return np.concatenate([sample, odd[chosen]]), np.arange(EVEN_SAMPLE + ODDITIES) < EVEN_SAMPLE
