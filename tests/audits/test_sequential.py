import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from labeler.stats import sequential
from tests.support.simulated_audits import audit_by_people, chance_of_passing

sizes = st.integers(1, 20_000)
bounds = st.floats(0.005, 0.25)


@given(sizes, bounds, st.integers(1, 4), st.integers(0, 5))
def test_a_set_at_or_over_the_bound_passes_within_the_risk(size, bound, attempt, extra):
    bad = min(size, math.ceil(size * bound - 1e-9) + extra)
    assert chance_of_passing(sequential.stopping_rule(size, bound, attempt), size, bad) <= sequential.risk_of(attempt)


def test_all_attempts_together_keep_95_percent():
    assert sum(sequential.risk_of(attempt) for attempt in range(1, 100_000)) <= 0.05


def test_a_clean_first_audit_is_cheap_and_a_retry_dearer():
    first, second = (sequential.stopping_rule(15_000, 0.01, attempt).pass_at[0] for attempt in (1, 2))
    assert 299 < first <= 340 < second


@given(sizes, bounds)
def test_a_clean_set_passes_before_it_runs_out(size, bound):
    rule = sequential.stopping_rule(size, bound)
    assert list(rule.pass_at) == sorted(rule.pass_at)
    assert rule.pass_at[-1] <= size
    assert rule.apply([], size) == ("passed", rule.pass_at[0], 0)


@given(st.sets(st.integers(1, 300), max_size=12), st.integers(1, 300))
def test_one_more_error_never_brings_a_pass(wrong, another):
    rule = sequential.stopping_rule(5_000, 0.1)
    if rule.apply(sorted(wrong | {another}), 300).outcome == "passed":
        assert rule.apply(sorted(wrong), 300).outcome == "passed"


def test_the_forecast_follows_the_exact_chance():
    rule = sequential.stopping_rule(10_000, 0.01)
    assert rule.forecast(0.003).chance == pytest.approx(chance_of_passing(rule, 10_000, 30), abs=0.06)
    assert rule.forecast(0) == (1, rule.pass_at[0], 0)
    assert rule.forecast(0.2).chance == 0


@pytest.mark.parametrize("miss", [0.05, 0.1, 0.3])
def test_a_set_at_the_stated_true_bound_passes_within_the_risk(miss):
    random, bad = np.random.default_rng(0), math.ceil(144 / sequential.detection_rate(miss))
    passed = [audit_by_people(random, 14_400, bad, miss).outcome == "passed" for _ in range(4_000)]
    assert 0.02 < np.mean(passed) < sequential.RISK
