import numpy as np
import pytest

from labeler.services.review import maps
from tests.support import factories, features
from tests.support.grids import API, ids


@pytest.fixture
def layout():
    from mlworker.ml.suggest import layout

    return layout


def same_cluster_as_nearest(places, clusters):
    gaps = np.linalg.norm(places[:300, None] - places[None], axis=2)
    np.fill_diagonal(gaps, np.inf)
    return np.mean(clusters[gaps.argmin(axis=1)] == clusters[:300])


def test_separates_clusters_that_two_principal_directions_mix(layout, monkeypatch):
    monkeypatch.setattr(layout, "LANDMARKS", 800)  # So that most images are placed beside landmarks.
    monkeypatch.setattr(layout, "EXACT_SEARCH", 500)
    rng = np.random.default_rng(0)
    clusters = rng.integers(0, 20, 2500)
    rows = (rng.normal(size=(20, 48))[clusters] + 0.8 * rng.normal(size=(2500, 48))).astype(np.float32)
    principal = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)[0][:, :2]
    assert same_cluster_as_nearest(principal, clusters) < 0.8
    assert same_cluster_as_nearest(layout.lay_out(rows), clusters) > 0.98


def test_the_mesh_gives_the_exact_repulsion_closely(layout):
    points = (8 * np.random.default_rng(0).normal(size=(400, 2))).astype(np.float32).view(np.complex64)[:, 0]
    gaps = points[:, None] - points[None]
    nearness = 1 / (1 + np.abs(gaps) ** 2)
    exact = (gaps * nearness**2).sum(axis=1) / (nearness.sum() - len(points))
    assert np.linalg.norm(layout._repulsion(points) - exact) < 0.2 * np.linalg.norm(exact)


@pytest.mark.parametrize(("count", "spread"), [(1, 1), (2, 1), (3, 1), (7, 1), (50, 0)])
def test_few_or_identical_images_get_places(layout, count, spread):
    places = layout.lay_out(spread * np.random.default_rng(0).normal(size=(count, 48)).astype(np.float32))
    assert places.shape == (count, 2)
    assert np.isfinite(places).all()


def test_the_job_draws_a_map_that_shows_todays_classes(project, reviewer):
    client, images = factories.client_for(reviewer), factories.add_images(project, 41)
    assert client.get(API + "map/").status_code == 404
    assert "nothing to draw" in client.post(API + "map/").json()["detail"]
    features.add_vectors(project, images[:40], separation=20)
    assert client.post(API + "map/").status_code == 202
    factories.run_jobs("suggest")
    factories.add_labels(project, images[:1], [1])
    factories.add_suggestions(project, images[:2], [0, 0], [0.9, 0.9])

    drawn = client.get(API + "map/").json()
    assert (drawn["ids"], drawn["outdated"]) == (ids(images[:40]), False)
    assert drawn["classes"][:3] == [project.classes[1].pk, project.classes[0].pk, 0]
    assert drawn["labelled"][:3] == [1, 0, 0]
    places = np.array([drawn["x"], drawn["y"]], float).T
    assert np.ptp(places, axis=0).max() == maps.SIDE
    assert same_cluster_as_nearest(places, np.arange(40) % 2) == 1

    features.add_vectors(project, images[40:])
    assert client.get(API + "map/").json()["outdated"]


def test_the_first_visit_starts_one_drawing(project, reviewer):
    client = factories.client_for(reviewer)
    assert "No image is embedded yet" in client.get("/p/mill/map/").text
    features.add_vectors(project, factories.add_images(project, 1))
    assert all("<progress" in client.get("/p/mill/map/").text for _ in range(2))
    factories.run_jobs("suggest")
    assert "<canvas" in client.get("/p/mill/map/").text
    assert project.jobs.filter(kind="map").count() == 1
