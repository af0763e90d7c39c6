"""Where familiar ends, found with no example of the unknown."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mlworker.ml.core.arrays import Floats, Ints, Mask
from mlworker.ml.core.folds import FOLDS, deal_folds

SHOULDER, FENCE = 0.8, 4.5
TAIL_SEEN = 100  # Labels. With so many, the fence is at most one spread beyond the highest score.
NARROWEST = 1e-5
MOST_TRIALS = 20  # With more classes than this, several are left out at a time.

ScoreWithout = Callable[[Mask, Mask], Floats]  # The scores of the second labels, by a fit on the first.


class Trial(NamedTuple):
    known: Floats  # Scores of held-out images of the classes that stayed.
    unknown: Floats  # Of the class that was left out.


def folds_of(groups: Ints, classes: Ints) -> Ints:
    """A class of very few groups is dealt label by label. Held out whole, it would set the mark for what is known."""
    pairs = np.unique(np.column_stack([classes, groups]), axis=0)
    scarce = np.bincount(pairs[:, 0])[classes] < FOLDS
    return deal_folds(_singly(groups, scarce), classes)


def break_up(groups: Ints, share: float) -> Ints:
    """Make each label of this share of the groups a group of its own."""
    names, group_of = np.unique(groups, return_inverse=True)
    return _singly(groups, (np.random.default_rng(0).random(len(names)) < share)[group_of])


def _singly(groups: Ints, alone: Mask) -> Ints:
    return np.where(alone, groups.max() + 1 + np.arange(len(groups)), groups)


def held_out_scores(score: ScoreWithout, folds: Ints) -> Floats:
    """Each label's score by the labels of the other folds: what an ordinary image of a new group gets."""
    scores = np.empty(len(folds), np.float32)
    for fold in np.unique(folds):
        scores[folds == fold] = score(folds != fold, folds == fold)
    return scores


def fence(held_out: Floats) -> float:
    """Far out in the tail, but measured from the bulk, which neither few labels nor some odd ones upset.

    Where images differ much, a score cannot get that far. So many labels also bring it in to the highest of theirs.
    """
    middle, shoulder = np.quantile(held_out, [0.5, SHOULDER])
    spread = max(shoulder - middle, NARROWEST)
    return float(min(middle + FENCE * spread, held_out.max() + spread * TAIL_SEEN / len(held_out)))


def leave_classes_out(score: ScoreWithout, classes: Ints, folds: Ints) -> Iterator[Trial]:
    turns = np.unique(classes, return_inverse=True)[1] % MOST_TRIALS
    for turn in range(turns.max() + 1):
        unknown = turns == turn
        known = ~unknown & (folds == turn % FOLDS)
        if known.any() and (taught := ~(unknown | known)).any():
            scores = score(taught, ~taught)
            yield Trial(scores[known[~taught]], scores[unknown[~taught]])


def best_mean_f1(trials: Sequence[Trial], unknown_share: float) -> float:
    """Cross-class validation: the lowest threshold with the best mean F1 over the trials.

    F1 depends on how common the unknown images are, so each trial is weighted as if they were `unknown_share`.
    """
    candidates = np.unique(np.concatenate([scores for trial in trials for scores in trial]))

    def above(scores: Floats) -> Floats:
        return np.asarray(1 - np.searchsorted(np.sort(scores), candidates, "right") / len(scores))

    total = np.zeros(len(candidates))
    for trial in trials:
        caught, mistaken = unknown_share * above(trial.unknown), (1 - unknown_share) * above(trial.known)
        total += 2 * caught / (caught + mistaken + unknown_share)
    return float(candidates[total.argmax()])


def excess_share(held_out: Floats, pool: Floats) -> float:
    """The share of unknown images in an unlabelled pool, from how much more of it scores high than known ones do."""
    return float((np.mean(pool > np.quantile(held_out, SHOULDER)) - (1 - SHOULDER)) / SHOULDER)
