"""The learners of bags, on planted concepts."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import directed_hausdorff
from sklearn.metrics import roc_auc_score

from labeler.services.defects import defects
from mlworker.ml.core.arrays import unit_rows
from mlworker.ml.defects.mil import top_k
from mlworker.ml.defects.mil.bags import LEVELS, UNKNOWN, Bag
from mlworker.ml.defects.mil.comparison import CLASSIC, NAMES, CrossValidation
from mlworker.ml.defects.mil.detector import fit_good_only, fit_top_k, folds_of, whole_groups
from mlworker.ml.defects.mil.miml_svm import hausdorff

WIDTH, SIDE = 48, 8
BACKGROUND, *CONCEPTS = np.random.default_rng(0).normal(size=(3, WIDTH))


def planted(shown, *, seed, patches=1):
    """A bag for each row of `shown` (bags, concepts), with concept c in `patches` patches of row 2c + 1."""
    rng, bags = np.random.default_rng(seed), []
    for row in shown:
        grid = BACKGROUND + 0.4 * rng.normal(size=(SIDE, SIDE, WIDTH))
        for concept in np.flatnonzero(row):
            grid[2 * concept + 1, :patches] += CONCEPTS[concept]
        stepped = np.round(LEVELS * unit_rows(grid.reshape(-1, WIDTH))).clip(-127, 127)
        bags.append(Bag(stepped.astype(np.int8).reshape(SIDE, SIDE, WIDTH)))
    return bags


def every_pair(count):
    return np.column_stack([np.arange(count) % 2, np.arange(count) // 2 % 2]).astype(np.int8)


def peak(heat):
    return np.unravel_index(heat.argmax(), heat.shape)


@pytest.mark.parametrize("name", CLASSIC)
def test_a_classic_method_recovers_two_planted_concepts(name):
    shown = every_pair(80)
    learner = CLASSIC[name]().fit(planted(shown, seed=1, patches=8), shown, np.arange(80))
    decisions = learner.decide(planted(shown, seed=2, patches=8))
    assert np.mean((decisions > 0) == shown) >= 0.95


@pytest.mark.parametrize("name", ["em-dd", "simple-mil-extreme"])
def test_methods_that_seek_an_instance_find_one_patch_in_64(name):
    shown = every_pair(80)
    decisions = CLASSIC[name]().fit(planted(shown, seed=1), shown, np.arange(80)).decide(planted(shown, seed=2))
    assert roc_auc_score(shown, decisions) >= 0.95


def test_the_default_finds_a_class_and_its_tags_in_single_patches_although_some_answers_are_unknown():
    shown = every_pair(60)
    targets = np.column_stack([shown.any(axis=1), shown]).astype(np.int8)
    partly_known = targets.copy()
    partly_known[:8, 0] = partly_known[8:16, 1:] = UNKNOWN
    detector, held_out = fit_top_k(planted(shown, seed=1), partly_known, np.arange(60) // 4, 1)

    findings = [detector.find(bag) for bag in planted(shown, seed=2)]
    assert np.mean((np.stack([finding.odds for finding in findings]) > 0) == targets) >= 0.98
    assert (peak(findings[3].heat[1]), peak(findings[3].heat[2])) == ((1, 0), (3, 0))
    assert all(held_out[row].scorers is held_out[row - row % 4].scorers for row in range(60))


def test_a_label_is_never_seen_by_the_detector_that_scores_it():
    """With random labels on empty bags, anything better than chance would be memory."""
    targets, bags = every_pair(60)[:, :1], planted(np.zeros((60, 1)), seed=3)
    detector, held_out = fit_top_k(bags, targets, np.arange(60), 1)
    assert roc_auc_score(targets, [detector.find(bag).odds[0] for bag in bags]) > 0.9
    assert roc_auc_score(targets, [own.find(bag).odds[0] for own, bag in zip(held_out, bags, strict=True)]) < 0.7


def test_a_box_says_which_of_two_things_is_the_defect():
    targets = every_pair(24)[:, :1]
    bags = planted(targets.repeat(2, axis=1), seed=1)
    for row in (1, 3):
        box = [[0, row / SIDE, 0.3, (row + 1) / SIDE]]
        boxed = [bag.with_boxes(box) if is_bad else bag for bag, is_bad in zip(bags, targets[:, 0], strict=True)]
        detector, _ = fit_top_k(boxed, targets, np.arange(24), 1)
        assert peak(detector.find(planted([[1, 1]], seed=2)[0]).heat[0]) == (row, 0)


def test_good_images_alone_find_the_first_defects():
    detector, _ = fit_good_only(planted(np.zeros((12, 1)), seed=1), np.arange(12))
    shown = every_pair(40)[:, :1]
    findings = [detector.find(bag) for bag in planted(shown, seed=2)]
    assert [finding.odds[0] > 0 for finding in findings] == shown.any(axis=1).tolist()
    assert peak(findings[1].heat[0]) == (1, 0)


@pytest.mark.parametrize("name", CLASSIC)
def test_identical_bags_and_a_tag_of_one_image_break_no_method(name):
    targets = np.column_stack([np.arange(10) % 2, np.arange(10) == 1]).astype(np.int8)
    validation = CrossValidation([Bag(np.full((1, 1, 4), 50, np.int8))] * 10, None, targets, np.zeros(10, int), 1)
    assert validation.run(name)["auc"] == 0.5


def test_every_learner_has_a_title():
    assert tuple(defects.TITLES) == NAMES


@given(st.lists(st.tuples(st.integers(0, 8), st.integers(0, 2)), min_size=6, max_size=40))
def test_folds_keep_groups_whole_wherever_they_say_so(rows):
    groups, classes = np.array(rows).T
    folds, whole = folds_of(groups, classes), whole_groups(groups, classes)
    if len({*groups[whole]}) + np.sum(~whole) >= 5:
        assert all(len({*folds[whole & (groups == group)]}) <= 1 for group in groups)


@given(st.integers(0, 2**32 - 1), st.integers(1, 30))
def test_pooling_lies_between_the_best_patches_and_ignores_their_order(seed, count):
    rng = np.random.default_rng(seed)
    maps = rng.normal(size=(3, count)).astype(np.float32)
    best, pooled = np.sort(maps)[:, -top_k.TOP :], top_k.pool(maps)
    assert (best.mean(axis=1) - 1e-5 <= pooled).all()
    assert (pooled <= best[:, -1] + 1e-5).all()
    assert pooled == pytest.approx(top_k.pool(rng.permuted(maps, axis=1)))


@given(st.integers(0, 2**32 - 1))
def test_the_hausdorff_distance_is_scipys(seed):
    first, second = np.random.default_rng(seed).normal(size=(2, 3, 5, 4))
    both_ways = [[max(directed_hausdorff(a, b)[0], directed_hausdorff(b, a)[0]) for b in second] for a in first]
    assert hausdorff(first, second) == pytest.approx(np.array(both_ways))
