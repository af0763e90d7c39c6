import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from labeler.services.jobs import jobs
from labeler.services.suggestions import suggestions
from mlworker.ml.core.arrays import unit_rows
from mlworker.ml.suggest import approximate_search
from mlworker.ml.suggest.index import Index
from mlworker.ml.suggest.vote import MISSING
from tests.support import factories
from tests.support.features import add_vectors


def points(count, seed, width=8):
    return unit_rows(np.random.default_rng(seed).normal(size=(count, width)).astype(np.float32))


@given(count=st.integers(1, 60), k=st.integers(1, 8), seed=st.integers(0, 99))
def test_a_search_among_some_rows_equals_a_search_of_those_alone(count, k, seed):
    rows, queries = points(count, seed), points(5, seed + 1)
    allowed = np.random.default_rng(seed).random(count) < 0.5
    allowed[0] = True
    found, alone = Index(rows).nearest_among(allowed, queries, k), Index(rows[allowed]).nearest(queries, k)
    assert np.array_equal(found.rows, np.where(alone.rows == MISSING, MISSING, np.flatnonzero(allowed)[alone.rows]))
    assert np.allclose(found.cosines, alone.cosines, atol=1e-6)


def test_more_cells_find_more_of_the_nearest_and_no_neighbour_is_missing():
    index, queries = Index(points(2_000, 0)), points(300, 1)
    exact, shares = index.nearest(queries, 25), []
    for index.nprobe in (2, 4, 32):
        found = index.nearest(queries, 25)
        assert (found.rows != MISSING).all()
        shares.append(np.mean([np.isin(ours, theirs) for ours, theirs in zip(found.rows, exact.rows, strict=True)]))
    assert shares[0] < shares[1] < 0.95 < shares[2]


def test_a_project_of_the_usual_size_is_searched_exactly():
    assert not any(approximate_search.is_worthwhile(15_630 - labels, labels) for labels in range(15_630))
    assert approximate_search.is_worthwhile(950_000, 50_000)


@pytest.mark.parametrize(("nprobes", "expected"), [((1, 2, 4, 8, 16, 30), range(2, 31)), ((1,), [None])])
def test_a_refresh_searches_no_less_than_gives_the_exact_votes(project, monkeypatch, nprobes, expected):
    images = factories.add_images(project, 700)
    add_vectors(project, images)
    factories.add_labels(project, images[:400], np.random.default_rng(0).integers(2, size=400))
    factories.run_jobs("suggest")
    exact = suggestions.pending(project).class_ids

    monkeypatch.setattr(approximate_search, "is_worthwhile", lambda *counts: True)
    monkeypatch.setattr(approximate_search, "NPROBES", nprobes)
    jobs.request_refresh(project)
    factories.run_jobs("suggest")
    assert project.jobs.filter(kind="suggest").last().result["searched_cells"] in expected
    assert np.array_equal(suggestions.pending(project).class_ids, exact)
