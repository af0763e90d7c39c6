from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlworker.ml.core.arrays import unit_rows
from mlworker.ml.suggest.vote import MISSING, nearest, vote


def reference(query, labelled, labels, k):
    cosines = labelled @ query
    order = np.argsort(-cosines)
    voting = min(k, 2 * np.sum(labels == labels[order[0]]) - 1)
    by_class = defaultdict(list)
    for row in order[:voting]:
        by_class[labels[row]].append(cosines[row])
    winner = max(by_class, key=lambda each: (len(by_class[each]), sum(by_class[each])))
    return winner, by_class[winner], order[:voting].tolist()


def on_a_circle(*degrees):
    return np.column_stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))]).astype(np.float32)


@given(seed=st.integers(0, 10_000), count=st.integers(1, 60), classes=st.integers(1, 6), k=st.integers(1, 25))
def test_the_vote_is_that_of_plain_numpy(seed, count, classes, k):
    rng = np.random.default_rng(seed)
    queries, labelled = (unit_rows(rng.normal(size=(rows, 8)).astype(np.float32)) for rows in (25, count))
    labels = rng.integers(classes, size=count)

    votes = vote(nearest(queries, labelled, k), labels, classes)

    for row, query in enumerate(queries):
        winner, cosines, voted = reference(query, labelled, labels, k)
        assert (votes.classes[row], votes.votes[row], votes.neighbour_count[row]) == (winner, len(cosines), len(voted))
        assert votes.cosine[row] == pytest.approx(np.mean(cosines), abs=1e-5)
        assert votes.neighbours.rows[row].tolist() == voted + [MISSING] * (k - len(voted))


def test_padding_is_not_read_as_the_last_label():
    votes = vote(nearest(on_a_circle(0), on_a_circle(1, 2, 3, 90), 9), np.array([0, 0, 0, 1]), 2)

    assert (votes.classes[0], votes.votes[0], votes.neighbour_count[0]) == (0, 3, 4)


def test_the_higher_summed_cosine_breaks_a_tie():
    votes = vote(nearest(on_a_circle(0), on_a_circle(1, 10, 11, 60, 170), 4), np.array([0, 1, 1, 0, 0]), 2)

    assert (votes.classes[0], votes.votes[0]) == (1, 2)


def test_a_class_with_one_label_can_win():
    votes = vote(nearest(on_a_circle(0, 50), on_a_circle(1, 40, 41, 42, 43), 5), np.array([1, 0, 0, 0, 0]), 2)

    assert votes.classes.tolist() == [1, 0]
