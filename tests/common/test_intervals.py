import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn import metrics

from labeler.stats import intervals, scores

predictions = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2), st.integers(0, 9)), min_size=1, max_size=80)


@given(st.integers(2, 300), st.floats(0, 1))
def test_separate_images_get_the_exact_binomial_interval(images, part):
    hits = np.arange(images) < part * images
    found = intervals.share(hits, np.arange(images))
    assert (found.low, found.high) == pytest.approx(tuple(binomtest(int(hits.sum()), images).proportion_ci()), abs=1e-6)


def test_errors_in_one_clip_widen_the_interval():
    groups = np.arange(400) // 20
    together, apart = (intervals.share(wrong, groups) for wrong in (groups == 0, np.arange(400) % 20 == 0))
    assert together.value == apart.value
    assert together.high > 2.5 * apart.high


@pytest.mark.parametrize(("rate", "correlation"), [(0.02, 0.01), (0.02, 0.1), (0.1, 0.1), (0.1, 0.3)])
def test_the_interval_covers_the_truth_when_clips_differ(rate, correlation):
    random, groups = np.random.default_rng(0), np.arange(400) // 10
    rates = random.beta(rate * (1 / correlation - 1), (1 - rate) * (1 / correlation - 1), (500, 40))
    found = [intervals.share(random.random(400) < row[groups], groups) for row in rates]
    assert np.mean([one.low <= rate <= one.high for one in found]) >= 0.93


@given(predictions, st.sampled_from([None, 0]))
def test_figures_agree_with_scikit_learn_and_lie_in_their_intervals(rows, pass_index):
    truth, predicted, groups = np.array(rows).T
    found = scores.measure(truth, predicted, groups, "abc", pass_index)
    terms = {"average": "macro", "labels": None if pass_index is None else [0], "zero_division": 0}
    assert (found["f05"] or 0) == pytest.approx(metrics.fbeta_score(truth, predicted, beta=0.5, **terms))
    assert (found["f1"] or 0) == pytest.approx(metrics.f1_score(truth, predicted, **terms))
    for name, (low, high) in found["intervals"].items():
        assert found[name] is None or low - 1e-9 <= found[name] <= high + 1e-9


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 20)), max_size=50))
def test_average_precision_agrees_with_scikit_learn(rows):
    wanted, score = np.array([(True, 7), *rows]).T
    found = scores.precision_recall(wanted == 1, score / 20)
    assert found["average_precision"] == pytest.approx(metrics.average_precision_score(wanted, score))
    assert found["points"][-1][0] == 1


def test_the_threshold_keeps_new_escapes_within_the_max_escape_rate():
    bad = np.random.default_rng(0).random((4_000, 100), np.float32)
    escaped = [row[-1] >= scores.pass_threshold(row[:-1], 0.05) for row in bad]
    assert np.mean(escaped) == pytest.approx(0.05, abs=0.01)
