import numpy as np
import pytest

from labeler.services.embedding import quantised, similarity, vectors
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
