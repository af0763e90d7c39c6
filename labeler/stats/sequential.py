"""The audit's sequential test: is less than `bound` of a set wrong?

Images are drawn without replacement. The evidence is a likelihood ratio: the chance of the draws so far if the
set is good, over their chance if it is only just bad. For such a set the ratio is a supermartingale, so by Ville's
inequality it ever reaches 1 / risk with a chance of at most `risk`, whenever the test stops. A worse set has more
errors in every order of drawing, and so passes less often.

The ratio depends only on the counts of draws and errors, so the whole test is a short table.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

RISK = 0.05  # Of all attempts together.
FIRST_SHARE = 0.9  # Of RISK, for the first attempt.
# What a good set looks like: (its error rate as a share of the bound, weight). The first makes a clean audit
# cheap, and the second lets a set at half the bound pass in the end.
GOOD_SETS = ((0.07, 0.85), (0.4, 0.15))
# The test fails at this evidence, or beyond so many errors. Giving up never passes a bad set, so these only save work.
HOPELESS = 1 / 30
MOST_ERRORS = 10
SIMULATED_AUDITS = 400
CHECK_EVERY = 20  # Of the draws that agree, one in so many gets a second annotation.


class Result(NamedTuple):
    outcome: Literal["passed", "failed", "open"]
    draws: int  # At which it ended or, while it is open, at which it passes if no more are wrong.
    errors: int  # Among those draws.


class Forecast(NamedTuple):
    chance: float  # Of passing.
    draws: float  # Mean, pass or fail.
    errors: float


@dataclass(frozen=True)
class StoppingRule:
    pass_at: tuple[int, ...]  # With e errors, it passes at draw pass_at[e].
    fail_by: tuple[int, ...]  # One more error by draw fail_by[e] fails it.

    def apply(self, wrong: Sequence[int], counted: int) -> Result:
        """`wrong` numbers the draws known to be wrong, from 1, ascending. The first `counted` are all settled."""
        for errors, (needed, hopeless) in enumerate(zip(self.pass_at, self.fail_by, strict=True)):
            if errors == len(wrong) or wrong[errors] > needed:
                return Result("passed" if counted >= needed else "open", needed, errors)
            if wrong[errors] <= hopeless:
                break
        return Result("failed", wrong[errors], errors + 1)

    def forecast(self, error_rate: float) -> Forecast:
        import numpy as np  # Every command loads this module with the tables, and few need NumPy.

        gaps = np.random.default_rng(0).geometric(max(error_rate, 1e-9), (SIMULATED_AUDITS, len(self.pass_at)))
        ends = [self.apply(wrong, self.pass_at[-1]) for wrong in gaps.cumsum(axis=1).tolist()]
        return Forecast(*np.mean([(end.outcome == "passed", end.draws, end.errors) for end in ends], axis=0).tolist())


def risk_of(attempt: int) -> float:
    """The share of RISK that an attempt, counted from 1, may spend. The shares add up to RISK."""
    return RISK * (FIRST_SHARE if attempt == 1 else (1 - FIRST_SHARE) / (attempt * (attempt - 1)))


def decisions(draws: float, errors: float) -> int:
    """What people must do for so many draws, with the second annotations."""
    return round(draws + errors + draws // CHECK_EVERY)


def detection_rate(miss: float, *, has_third: bool = True) -> float:
    """The least share of the errors that count, if each annotation misses one with the chance `miss`, independently.

    The first annotation must see the error, and then the second or the third. The test's bound holds for the errors
    that would count, so the bound on all errors is the test's divided by this.
    """
    return (1 - miss) * (1 - miss ** (2 if has_third else 1))


def fewest_bad(size: int, bound: float) -> int:
    """How many wrong images put a set at or over the bound."""
    return max(1, math.ceil(round(size * bound, 6)))


@lru_cache(maxsize=256)
def stopping_rule(size: int, bound: float, attempt: int = 1) -> StoppingRule:
    bad = fewest_bad(size, bound)

    def first_draw(errors: int, evidence: float, start: int) -> int:
        certain = size - bad + errors + 1  # More have agreed than a bad set holds right ones.
        return start + bisect_left(
            range(start, certain), math.log(evidence), key=lambda draws: _log_evidence(size, bad, draws, errors)
        )

    pass_at = [1]
    for errors in range(min(bad, MOST_ERRORS + 1)):
        pass_at.append(first_draw(errors, 1 / risk_of(attempt), max(errors, pass_at[-1])))
    fail_by = [first_draw(errors, HOPELESS, errors) - 1 for errors in range(1, len(pass_at) - 1)]
    return StoppingRule(tuple(pass_at[1:]), (*fail_by, size))


def _log_evidence(size: int, bad: int, draws: int, errors: int) -> float:
    agreed = draws - errors
    if_good = [
        math.log(weight) + errors * math.log(share * bad / size) + agreed * math.log1p(-share * bad / size)
        for share, weight in GOOD_SETS
    ]
    if_bad = _log_falling(bad, errors) + _log_falling(size - bad, agreed) - _log_falling(size, draws)
    largest = max(if_good)
    return largest + math.log(sum(math.exp(term - largest) for term in if_good)) - if_bad


def _log_falling(top: int, terms: int) -> float:
    """Of top * (top - 1) * ..., with so many terms."""
    return math.lgamma(top + 1) - math.lgamma(top - terms + 1)
