"""What only a large project uses, with its thresholds lowered."""

import numpy as np
import pytest
from django.db import connection
from hypothesis import given
from hypothesis import strategies as st

from labeler.db import sql
from labeler.models import Image, Label, Origin
from labeler.services.audits import audits, certifying
from labeler.services.common import id_arrays, random_order
from labeler.services.embedding import quantised, vectors
from labeler.services.jobs import jobs
from labeler.services.labelling import actions
from labeler.services.review import maps
from labeler.services.suggestions import suggestions
from tests.support import auditing, factories, features
from tests.support.grids import API, add_copies, ids, listed


@given(st.lists(st.integers(0, 3), max_size=30), st.integers(1, 35))
def test_the_first_few_are_those_of_a_whole_sort(keys, count):
    image_ids, keys = np.random.default_rng(0).permutation(len(keys)), np.array(keys)
    assert id_arrays.first(image_ids, keys, count).tolist() == np.lexsort((image_ids, keys))[:count].tolist()


def test_whole_numbers_arrive_as_they_are_stored(project):
    images = add_copies(project, 5)
    Image.objects.filter(pk=images[0].pk).update(frame=-(2**62) - 1)
    table = id_arrays.read_table(project.images.filter(frame__lt=0), "pk", "frame")
    assert table.tolist() == [[images[0].pk, -(2**62) - 1]]
    assert sorted(id_arrays.read(project.images.all())) == ids(images)
    assert len(id_arrays.read(project.images.filter(path="%"))) == len(id_arrays.read(project.images.none())) == 0


def test_the_random_order_runs_across_origins(project):
    images = add_copies(project, 30)
    factories.add_labels(project, images[:10])
    factories.add_labels(project, images[10:20], origin=Origin.BULK)
    expected = list(project.images.order_by("shuffle").values_list("pk")[:12])
    assert random_order.first(project.images.all(), 12, "pk") == expected


def test_no_migration_has_lost_what_the_planner_needs(project):
    if connection.vendor == "postgresql":
        [(options,)] = sql.run("SELECT reloptions FROM pg_class WHERE relname = 'labeler_image'")
        assert "autovacuum_vacuum_threshold=2000" in options
        return
    for key in ({"sha256": "a"}, {"sha256__in": list("abcdefghijkl")}, {"pk__in": range(500)}):
        assert "project_id=" not in project.images.filter(**key).explain(), key


@pytest.mark.parametrize("suggested", [8, 30])
def test_a_label_or_an_undo_changes_what_is_pending_at_once(project, suggested):
    images = add_copies(project, 30)
    features.add_vectors(project, images)
    factories.add_suggestions(project, images[:suggested], [0] * suggested, [0.9] * suggested)
    action = factories.add_labels(project, images[2:20])
    assert suggestions.pending(project).image_ids.tolist() == ids(images[:2] + images[20:suggested])
    assert suggestions.pending(project, among=ids(images[1:4])).image_ids.tolist() == [images[1].pk]
    actions.undo(action=action)
    assert len(suggestions.pending(project)) == suggested


def test_similarity_is_ranked_by_quantised_embeddings_that_follow_the_embedding(project, reviewer, monkeypatch):
    monkeypatch.setattr(quantised, "MAX_ON_DEMAND", 10)
    client, images, rng = factories.client_for(reviewer), add_copies(project, 80), np.random.default_rng(0)
    rows = 30 + rng.normal(size=(4, 64))[np.arange(80) % 4] + 0.1 * rng.normal(size=(80, 64))
    encoding = project.encodings.create(active=True, backbone=project.backbone)
    for part in (slice(0, 76), slice(76, 80)):
        vectors.store(encoding=encoding, image_ids=ids(images[part]), vectors=rows[part])
        wanted = images[part][1].pk
        assert "being prepared" in client.get(API + "gallery/", {"like": wanted}).json()["detail"]
        factories.run_jobs("suggest")
        found, alike = listed(client, "gallery/", like=wanted, count=30), images[1 : part.stop : 4]
        assert (len(found), found[0]["id"], found[0]["cosine"]) == (part.stop, wanted, pytest.approx(1, abs=1e-5))
        assert set(ids(found[: len(alike)])) == set(ids(alike))
        assert found[len(alike) - 1]["cosine"] > 0.9 > 0.5 > found[len(alike)]["cosine"]
    assert not project.jobs.filter(finished=None).exists()


def test_the_map_of_a_large_project_says_that_it_is_a_sample(project, reviewer, monkeypatch):
    monkeypatch.setattr(maps, "MOST_POINTS", 10)
    client = factories.client_for(reviewer)
    features.add_vectors(project, add_copies(project, 30))
    client.post(API + "map/")
    factories.run_jobs("suggest")
    drawn = client.get(API + "map/").json()
    assert (len(set(drawn["ids"])), drawn["outdated"]) == (10, False)
    assert "A random 10 of 30 images" in client.get("/p/mill/map/").text


@pytest.fixture
def passed(project, annotator, reviewer, monkeypatch):
    monkeypatch.setattr(certifying, "MOST_AT_ONCE", 50)
    monkeypatch.setattr(certifying, "BATCH", 40)
    auditing.suggested_images(project, 120)
    auditing.finish(audit := auditing.start(project, reviewer, bound=0.2, share=1), annotator, reviewer)
    project.jobs.filter(kind="suggest").delete()
    return audit


def after_the_first_batch(monkeypatch, then):
    def pause(seconds):
        monkeypatch.setattr("mlworker.handlers.certify.sleep", lambda seconds: None)
        then()

    monkeypatch.setattr("mlworker.handlers.certify.sleep", pause)


def test_a_stopped_certification_goes_on_and_doubles_nothing(project, passed, admin, monkeypatch):
    job, certified = certifying.unfinished(passed), Label.objects.filter(origin=Origin.CERTIFIED)
    after_the_first_batch(monkeypatch, lambda: jobs.cancel(job=job))
    factories.run_jobs("suggest")
    assert 0 < certified.count() <= 40
    assert "Retry" in factories.client_for(admin).get(f"/p/mill/audits/{passed.pk}/").text
    factories.add_labels(project, [project.images.filter(origin="").last()])
    jobs.retry(job=job)
    factories.run_jobs("suggest")
    assert certified.count() == project.images.exclude(origin=Origin.HUMAN).count() > 40
    assert not project.images.filter(origin="").exists()
    assert certifying.unfinished(passed) is None


def test_an_undo_during_certification_leaves_no_certified_label(project, passed, monkeypatch):
    after_the_first_batch(monkeypatch, lambda: audits.undo(audit=passed))
    factories.run_jobs("suggest")
    assert Label.objects.filter(origin=Origin.CERTIFIED).count() <= 40
    assert not project.images.filter(origin=Origin.CERTIFIED).exists()
