"""How often the audit's test passes a bad set, and what it costs on a good one.

python -m benchmarks.audits
"""

import math

import numpy as np
from scipy.stats import nbinom

from labeler.stats import sequential
from tests.support.simulated_audits import BOUND, audit_by_people, chance_of_passing, errors_drawn

AUDITS = 2_000
SIZE = 14_374  # 95% of 15,630 frames less 500 labelled.
ATTEMPTS = 10
FIXED_SIZES = [nbinom.ppf(0.95, errors + 1, BOUND) + errors + 1 for errors in range(30)]  # 299, 473, 628, ...
RATES = (0, 0.0002, 0.0005, 0.001, 0.002, 0.003, 0.005, 0.0075, 0.02, 0.05)


def audit(random, size, bad, attempt=1):
    return sequential.stopping_rule(size, BOUND, attempt).apply(errors_drawn(random, size, bad), size)


def passes_when_rechecked(random, size, bad):
    """The baseline: the fixed-size binomial bound, looked at again after every draw, for up to 2,251 draws."""
    wrong = errors_drawn(random, size, bad)
    return any(needed < error and needed <= 2_251 for needed, error in zip(FIXED_SIZES, wrong, strict=False))


def share(trial, audits=AUDITS):
    return np.mean([trial() for _ in range(audits)])


def report_misses(random, size=14_400, audits=100_000):
    def passing(rate, miss, has_third):
        bad = math.ceil(round(rate * size, 6))
        return share(lambda: audit_by_people(random, size, bad, miss, has_third).outcome == "passed", audits)

    print(f"\nFirst audits of {size:,} images that pass, by people who miss errors; {audits:,} audits each.")
    print(f"{'missed':>7} {'two labels':>10} {'third label':>11} {'true bound':>11} {'pass there':>11}")
    for miss in (0, 0.05, 0.1, 0.2):
        true_bound = BOUND / sequential.detection_rate(miss)
        two, three = passing(BOUND, miss, False), passing(BOUND, miss, True)
        print(f"{miss:7.0%} {two:10.1%} {three:11.1%} {true_bound:11.2%} {passing(true_bound, miss, True):11.1%}")


def main():
    random = np.random.default_rng(0)
    print(f"Sets at exactly the bound of {BOUND:.0%}; {AUDITS:,} audits each. Target: at most 5% pass.")
    print(f"{'images':>8} {'one audit':>10} {'exactly':>8} {f'{ATTEMPTS} attempts':>12} {'exactly':>8} {'baseline':>9}")
    for size in (1_000, 14_400, 200_000):
        bad = round(size * BOUND)

        def passes(attempt=1, size=size, bad=bad):
            return audit(random, size, bad, attempt).outcome == "passed"

        retried = share(lambda passes=passes: any(passes(attempt) for attempt in range(1, ATTEMPTS + 1)))
        baseline = share(lambda size=size, bad=bad: passes_when_rechecked(random, size, bad))
        exact = np.array(
            [chance_of_passing(sequential.stopping_rule(size, BOUND, k + 1), size, bad) for k in range(ATTEMPTS)]
        )
        ever = 1 - np.prod(1 - exact)
        print(f"{size:8,} {share(passes):10.1%} {exact[0]:8.2%} {retried:12.1%} {ever:8.2%} {baseline:9.1%}")
    print(
        f"Sampling error: {1.96 * np.sqrt(0.05 * 0.95 / AUDITS):.1%}. Baseline: a fixed bound re-checked at each draw."
    )

    print(f"\nA first audit of {SIZE:,} images by people who never slip. Decisions include second labels.")
    print(f"{'wrong':>7} {'pass':>7} {'median':>7} {'mean':>6} {'pass within 500':>16}")
    for rate in RATES:
        results = [audit(random, SIZE, round(rate * SIZE)) for _ in range(AUDITS)]
        passed = np.array([result.outcome == "passed" for result in results])
        cost = np.array([sequential.decisions(result.draws, result.errors) for result in results])
        quick = (passed & (cost <= 500)).mean()
        print(f"{rate:7.2%} {passed.mean():7.1%} {np.median(cost):7.0f} {cost.mean():6.0f} {quick:16.1%}")
    report_misses(random)


if __name__ == "__main__":
    main()
