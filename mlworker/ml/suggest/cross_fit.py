"""The probe of all the labels, and beside it one for each fold that has not seen that fold."""

from dataclasses import dataclass

import numpy as np

from mlworker.ml.core.arrays import Floats, Ints, Mask, margin_of
from mlworker.ml.core.folds import FOLDS, deal_folds
from mlworker.ml.core.probe import Probes, fit_probes

MOST_FITTED = 2_400
WHOLE = FOLDS  # The probe that leaves no fold out.


@dataclass(frozen=True)
class CrossFit:
    probes: Probes
    fitted: Ints  # the labels that they were fitted on
    folds: Ints  # (labels,)
    logits: Floats  # (FOLDS + 1, labels, classes): every label under every probe
    learnable: Mask  # (labels,): its class also has a label in another fold

    @property
    def out_of_fold(self) -> Floats:
        return self.logits[self.folds, np.arange(len(self.folds))]


def cross_fit(features: Floats, labels: Ints, groups: Ints, evenness: float) -> CrossFit:
    class_count = int(labels.max()) + 1
    folds = deal_folds(groups, labels)
    members = folds[:, None] != np.arange(FOLDS + 1)
    fitted = _worth_fitting(features, labels, class_count)
    probes = fit_probes(features[fitted], labels[fitted], members[fitted], class_count, evenness)
    in_fold = np.zeros((FOLDS, class_count), dtype=np.intp)
    np.add.at(in_fold, (folds, labels), 1)
    learnable = in_fold[folds, labels] < in_fold.sum(axis=0)[labels]
    return CrossFit(probes, fitted, folds, probes.all_logits(features), learnable)


def fit_without(fit: CrossFit, rows: Ints, features: Floats, labels: Ints) -> Floats:
    """The logits of these labels under a probe of the others."""
    kept = np.setdiff1d(fit.fitted, rows)
    if not len(kept):
        return fit.out_of_fold[rows]
    probe = fit_probes(features[kept], labels[kept], np.ones((len(kept), 1), dtype=bool), fit.logits.shape[2])
    return probe.logits(features[rows], 0)


def _worth_fitting(features: Floats, labels: Ints, class_count: int) -> Ints:
    """All the labels or, of very many, an even sample of the classes and those that a probe of it is least sure of."""
    if len(labels) <= MOST_FITTED:
        return np.arange(len(labels))
    shuffled = np.random.default_rng(0).permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    place_in_class = np.arange(len(labels)) - np.searchsorted(labels[by_class], labels[by_class])
    sample = by_class[np.argsort(place_in_class, kind="stable")[: MOST_FITTED // 2]]
    rough = fit_probes(features[sample], labels[sample], np.ones((len(sample), 1), dtype=bool), class_count)
    logits = rough.logits(features, 0)
    # By the probe's own doubt and not by its mistakes, which would gather every wrong label.
    sureness = margin_of(logits, logits.argmax(axis=1))
    sureness[sample] = -np.inf
    return np.argsort(sureness)[:MOST_FITTED]
