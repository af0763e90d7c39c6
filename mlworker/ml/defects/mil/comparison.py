"""Cross-validating the learners by group, beside the vote on whole images."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from time import perf_counter
from typing import Any

import numpy as np
from scipy.special import logit, logsumexp
from sklearn.metrics import roc_auc_score

from mlworker.ml.core.arrays import Floats, Ints
from mlworker.ml.defects.mil.bag_of_words import BagOfWords
from mlworker.ml.defects.mil.bags import UNKNOWN, YES, Bag, Learner, Targets, classes_of
from mlworker.ml.defects.mil.detector import fit_top_k, folds_of
from mlworker.ml.defects.mil.em_dd import EmDd
from mlworker.ml.defects.mil.label_propagation import Propagation
from mlworker.ml.defects.mil.miml_boost import MimlBoost
from mlworker.ml.defects.mil.miml_svm import MimlSvm
from mlworker.ml.defects.mil.one_vs_rest import OneVsRest
from mlworker.ml.defects.mil.simple_mil import POOLINGS, SimpleMil
from mlworker.ml.suggest.held_out import fit_on_labels

DEFAULT, WHOLE_IMAGE = "default", "whole-image"
CLASSIC: dict[str, Callable[[], Learner]] = {
    **{f"label-propagation-{kernel}": partial(Propagation, kernel) for kernel in ("knn", "rbf")},
    **{f"one-vs-rest-{kernel}": partial(OneVsRest, kernel) for kernel in ("rbf", "linear")},
    **{f"simple-mil-{pooling}": partial(SimpleMil, pooling) for pooling in POOLINGS},
    "bag-of-words": BagOfWords,
    "em-dd": EmDd,
    "miml-boost": MimlBoost,
    "miml-svm": MimlSvm,
}
NAMES = (DEFAULT, WHOLE_IMAGE, *CLASSIC)
NEVER = -100.0  # The log odds of an output that was not chosen.


@dataclass(frozen=True)
class CrossValidation:
    bags: Sequence[Bag]
    vectors: Floats  # (bags, dimensions), of the whole images
    targets: Targets  # The defect classes, and then the tags.
    groups: Ints
    class_count: int  # Of defects.
    neighbours: int = 5

    @cached_property
    def classes(self) -> Ints:
        return classes_of(self.targets[:, : self.class_count] == YES)

    @cached_property
    def folds(self) -> Ints:
        return folds_of(self.groups, self.classes)

    def run(self, name: str, report: Callable[[float], None] = lambda _: None) -> dict[str, Any]:
        decisions, started = np.zeros(self.targets.shape, dtype=np.float32), perf_counter()
        for fold in (folds := np.unique(self.folds)):
            report(fold / len(folds))
            test = self.folds == fold
            decisions[test] = self._decide(name, np.flatnonzero(~test), np.flatnonzero(test))
        return {"name": name, **self.score(decisions), "seconds": round(perf_counter() - started, 2)}

    def score(self, decisions: Floats) -> dict[str, Any]:
        """Accuracy is of the class, and AUC of good against defective. The tags are right if all known ones are."""
        for_classes, for_tags = np.split(decisions, [self.class_count], axis=1)
        given, defective, tags = classes_of(for_classes), self.classes > 0, self.targets[:, self.class_count :]
        tags_right = (((for_tags > 0) == (tags == YES)) | (tags == UNKNOWN)).all(axis=1)[(tags != UNKNOWN).any(axis=1)]
        return {
            "accuracy": float(np.mean(given == self.classes)),
            "auc": float(roc_auc_score(defective, logsumexp(for_classes, axis=1))),
            "escape_rate": float(np.mean(given[defective] == 0)),
            "tag_accuracy": float(tags_right.mean()) if len(tags_right) else None,
        }

    def _decide(self, name: str, train: Ints, test: Ints) -> Floats:
        if name == WHOLE_IMAGE:
            by_tag = (
                self._vote(tag, train[tag[train] != UNKNOWN], test, 1) for tag in self.targets.T[self.class_count :]
            )
            return np.hstack([self._vote(self.classes, train, test, self.class_count), *by_tag])
        training_set = [self.bags[row] for row in train], self.targets[train], self.groups[train]
        if name == DEFAULT:
            detector, _ = fit_top_k(*training_set, self.class_count)
            return np.stack([detector.find(self.bags[row]).odds for row in test])
        return CLASSIC[name]().fit(*training_set).decide([self.bags[row] for row in test])

    def _vote(self, classes: Any, train: Ints, test: Ints, outputs: int) -> Floats:
        """The project's ordinary suggestion. Its confidence gives the odds against class 0."""
        odds = np.full((len(test), outputs), NEVER, dtype=np.float32)
        if not classes[train].any():
            return odds
        vote = fit_on_labels(self.vectors[train], classes[train].astype(np.intp), self.groups[train], self.neighbours)
        made = vote.suggest(test, self.vectors[test], {}).suggestions
        log_odds = logit(0.5 + made.confidence.clip(1e-6, 1 - 1e-6) / 2)
        odds[np.arange(len(test)), (made.classes - 1).clip(0)] = np.where(made.classes > 0, log_odds, -log_odds)
        return odds
