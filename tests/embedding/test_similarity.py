import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from django.db import connection
from threadpoolctl import threadpool_info

from labeler.services.embedding import encodings, quantised, similarity, vectors
from station.errors import Refusal
from tests.support import factories
from tests.support.grids import ids


def embed(project, rows):
    image_ids = ids(factories.add_images(project, len(rows)))
    encoding = project.encodings.create(active=True, backbone=project.backbone)
    for part in np.array_split(np.arange(len(rows)), min(3, len(rows))):
        vectors.store(encoding=encoding, image_ids=np.array(image_ids)[part], vectors=rows[part])
    return encoding, image_ids


def test_a_large_project_is_ranked_as_a_small_one(project, monkeypatch):
    encoding, image_ids = embed(project, np.random.default_rng(0).normal(size=(80, 200)))
    small = similarity.ranking(project, image_ids[7])
    assert not project.jobs.filter(kind="sketch").exists()

    monkeypatch.setattr(quantised, "MAX_ON_DEMAND", 10)
    quantised.request_if_due(encoding)
    factories.run_jobs("suggest")
    large = similarity.ranking(project, image_ids[7])

    assert large.image_ids.tolist() == small.image_ids.tolist() == image_ids
    assert large.cosines == pytest.approx(small.cosines, abs=5e-3)  # Threads may round a code the other way.


@pytest.mark.parametrize(("count", "spread"), [(1, 1), (2, 1), (5, 0)])
def test_few_or_identical_images_are_ranked(project, count, spread):
    _, image_ids = embed(project, 3 + spread * np.random.default_rng(0).normal(size=(count, 64)))
    found = similarity.ranking(project, image_ids[0])
    assert found.image_ids.tolist() == image_ids
    assert found.cosines[0] == found.cosines.max()


def test_a_ranking_follows_new_images_and_a_new_encoding(project):
    rows = np.random.default_rng(0).normal(size=(12, 64))
    encoding, image_ids = embed(project, rows)
    new = factories.add_images(project, 1)[0].pk
    with pytest.raises(Refusal, match="not embedded"):
        similarity.ranking(project, new)

    def twins_of_new():
        found = similarity.ranking(project, new)
        return found.image_ids[found.cosines > 0.99].tolist()

    vectors.store(encoding=encoding, image_ids=[new], vectors=rows[[3]])
    assert twins_of_new() == [image_ids[3], new]

    encodings.activate(encoding=(cropped := project.encodings.create(backbone=project.backbone, region=[0, 0, 1, 0.5])))
    with pytest.raises(Refusal, match="not embedded"):
        similarity.ranking(project, new)
    vectors.store(encoding=cropped, image_ids=[*image_ids, new], vectors=rows[[*range(12), 5]])
    assert twins_of_new() == [image_ids[5], new]


def test_searches_that_come_together_read_the_vectors_once_on_one_core(transactional_db, project, monkeypatch):
    _, image_ids = embed(project, np.random.default_rng(0).normal(size=(4, 64)))
    fit_pca, fitted = vectors.fit_pca, []

    def slow_fit(encoding):
        fitted.append({pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"})
        time.sleep(0.2)
        return fit_pca(encoding)

    def search(image_id):
        try:
            return similarity.ranking(project, image_id).image_ids.tolist()
        finally:
            connection.close()

    monkeypatch.setattr(vectors, "fit_pca", slow_fit)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(search, image_ids)) == [image_ids] * 4
    assert fitted == [{1}]
