"""Audits on paper: the sequential test alone, on sets whose errors are known."""

import numpy as np

from labeler.stats import sequential

BOUND = 0.01


def errors_drawn(random, size, bad):
    """The numbers of the wrong draws, when the whole set is shuffled."""
    return (np.sort(random.choice(size, bad, replace=False)) + 1).tolist()


def audit_by_people(random, size, bad, miss, has_third=True):
    """Each annotation overlooks an error with the chance `miss`. With no third, the second decides a split."""
    drawn = np.array(errors_drawn(random, size, bad))
    first, second, third = random.random((3, bad)) >= miss
    labelled_again = first | (drawn % sequential.CHECK_EVERY == 0)
    counts = labelled_again & (np.where(first == second, second, third) if has_third else second)
    return sequential.stopping_rule(size, BOUND).apply(drawn[counts].tolist(), size)


def chance_of_passing(rule, size, bad):
    """Exactly, by following every count of errors from draw to draw."""
    pass_at, fail_by, errors = np.array(rule.pass_at), np.array(rule.fail_by), np.arange(len(rule.pass_at))
    alive, passed = (errors == 0).astype(float), 0.0
    for draw in range(1, rule.pass_at[-1] + 1):
        stumbling = alive * np.clip((bad - errors) / (size - draw + 1), 0, 1)
        alive -= stumbling
        alive[1:] += (stumbling * (draw > fail_by))[:-1]
        passed += alive[pass_at <= draw].sum()
        alive[pass_at <= draw] = 0
    return passed
