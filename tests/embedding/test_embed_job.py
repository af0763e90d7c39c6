import errno
import json

import numpy as np
import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db.models import F

from labeler.models import Image
from labeler.models.images import original_name
from labeler.models.jobs import Status
from labeler.services.embedding import encodings, vectors
from labeler.services.jobs import attempts, jobs
from labeler.services.projects import projects, white_level
from mlworker.handlers import _embedder
from tests.support import factories, processes
from tests.support.backbones import tiny_backbone


@pytest.fixture
def small(project, tmp_path, settings):
    """The project, with a backbone that takes no time."""
    settings.CACHE_DIR = tmp_path
    project.backbone = tiny_backbone(tmp_path / "tiny")
    project.save()
    return project


def run(project, **options):
    job = encodings.embed(project=project, **options)
    factories.run_jobs("embed")
    job.refresh_from_db()
    return job


def stored_ids(project):
    return vectors.embedded_ids(vectors.active_encoding(project)).tolist()


def after_each_batch(monkeypatch, then):
    embed_batch = _embedder.Embedder.embed_batch
    monkeypatch.setattr(_embedder.Embedder, "embed_batch", lambda *arguments: (embed_batch(*arguments), then()))


def test_the_command_embeds_with_real_weights_and_a_real_worker(transactional_db, project):
    images = factories.add_images(project, 12)
    assert json.loads(processes.command("embed", "mill", "--json").stdout)["embedded"] == 12
    ids, rows = vectors.load(vectors.active_encoding(project))
    assert rows.shape == (12, 1536)
    rows = np.float32(rows[np.argsort(ids)])
    distances = np.linalg.norm(rows[:, None] - rows, axis=-1) + np.diag([np.inf] * 12)
    assert sorted(ids) == [image.pk for image in images]
    assert np.mean(distances.argmin(axis=1) % 2 == np.arange(12) % 2) > 0.9


def test_labelled_images_go_first_and_the_rest_in_shuffled_order(small):
    images = factories.add_images(small, 40)
    factories.add_labels(small, images[30:33])
    run(small)
    assert stored_ids(small) == [
        image.pk for image in sorted(images, key=lambda image: (image not in images[30:33], image.shuffle))
    ]


def test_suggestions_are_asked_for_after_the_first_batch(small, monkeypatch):
    factories.add_images(small, 40)
    seen = []
    after_each_batch(
        monkeypatch, lambda: seen.append((len(stored_ids(small)), small.jobs.filter(kind="suggest").delete()[0]))
    )
    run(small)
    assert seen == [(16, 1), (40, 1)]


def test_a_cancelled_job_keeps_its_work_and_the_next_goes_on(small, monkeypatch):
    images = factories.add_images(small, 40)
    with monkeypatch.context() as patch:
        after_each_batch(patch, lambda: jobs.cancel(job=small.jobs.get(kind="embed")))
        assert run(small).status == Status.CANCELLED
    assert len(stored_ids(small)) == 16
    assert run(small).result["added"] == 24
    assert sorted(stored_ids(small)) == [image.pk for image in images]


def test_images_imported_meanwhile_are_embedded_too(small, monkeypatch):
    factories.add_images(small, 5)
    after_each_batch(monkeypatch, lambda: small.images.count() < 15 and factories.add_images(small, 5))
    assert run(small).result["embedded"] == 15


def test_bad_files_are_listed_and_the_rest_go_in(small):
    missing, damaged, *_ = factories.add_images(small, 6)
    Image.objects.filter(pk=missing.pk).update(sha256="0" * 64)
    Image.objects.filter(pk=damaged.pk).update(sha256="1" * 64)
    default_storage.save(original_name("1" * 64), ContentFile(factories.picture(0)[:700]))
    job = run(small)
    assert (job.status, job.result["embedded"], job.result["failed"]) == (Status.DONE, 4, 2)
    assert {"path": missing.path, "reason": "Its stored file is missing."} in job.result["failures"]
    Image.objects.filter(pk=missing.pk).update(sha256=missing.sha256)
    assert run(small).result["embedded"] == 5


def test_missing_weights_fail_with_a_way_out(small, tmp_path):
    factories.add_images(small, 3)
    working = small.backbone
    encodings.change(project=small, region=None, backbone=str(tmp_path / "absent"))
    job = run(small)
    assert job.status == Status.FAILED
    assert "config.json and model.safetensors in a folder" in job.message
    encodings.change(project=small, region=None, backbone=working)
    assert run(small).result["embedded"] == 3


def test_new_weights_under_the_same_name_never_mix_with_the_old(small):
    factories.add_images(small, 4)
    run(small)
    old = vectors.active_encoding(small)
    tiny_backbone(small.backbone, seed=1)
    _embedder.cached_encoder.cache_clear()
    factories.add_images(small, 2)
    assert run(small).result["added"] == 6
    [row] = encodings.overview(small)
    assert (row.encoding.active, row.embedded) == (True, 6)
    assert row.encoding.version != old.version

    small.encodings.update(used=F("used") - encodings.READERS_GRACE)
    run(small)
    assert small.encodings.get() == row.encoding


def test_a_new_white_level_embeds_everything_again(small):
    factories.add_images(small, 4)
    run(small)
    white_level.fix(project=small, level=4095)
    assert run(small).result["added"] == 4
    assert vectors.active_encoding(small).white_level == 4095


def test_old_vectors_serve_until_the_new_region_has_caught_up(small, monkeypatch):
    factories.add_images(small, 40)
    run(small)
    encodings.change(project=small, region=[0.5, 0, 1, 1], backbone=small.backbone)
    seen = []
    after_each_batch(monkeypatch, lambda: seen.append((vectors.active_encoding(small).region, len(stored_ids(small)))))
    run(small)
    assert seen == [(None, 40), ([0.5, 0, 1, 1], 40)]
    whole, cropped = (vectors.load(each)[1] for each in small.encodings.order_by("pk"))
    assert not np.allclose(whole, cropped, atol=0.01)

    encodings.change(project=small, region=None, backbone=small.backbone)
    assert run(small).result["added"] == 0
    assert vectors.active_encoding(small).region is None


def test_only_a_few_old_encodings_are_kept(small, django_capture_on_commit_callbacks):
    factories.add_images(small, 2)
    files = []
    with django_capture_on_commit_callbacks(execute=True):
        for tenths in range(1, 8):
            encodings.change(project=small, region=[tenths / 10, 0, 1, 1], backbone=small.backbone)
            run(small)
            files.append(vectors.active_encoding(small).chunks.get().file)
    assert [default_storage.exists(file) for file in files] == [False] * 2 + [True] * 5


def test_afresh_mends_lost_vectors(small):
    factories.add_images(small, 3)
    run(small)
    default_storage.delete(vectors.active_encoding(small).chunks.get().file)
    run(small, afresh=True)
    assert len(vectors.load(vectors.active_encoding(small))[1]) == 3


def test_a_long_job_gives_another_project_a_turn(small, monkeypatch):
    other = projects.create_project(slug="other", backbone=small.backbone)
    factories.add_images(small, 40)
    factories.add_images(other, 2)
    monkeypatch.setattr(_embedder, "TURN_SECONDS", 0)
    first, second = encodings.embed(project=small), run(other)
    first.refresh_from_db()
    assert first.result["added"] == 40
    assert second.finished < first.finished


def test_a_job_that_never_gets_a_vector_stored_fails_in_the_end(small, monkeypatch):
    def no_room(**batch):
        raise OSError(errno.ENOSPC, "No space left on device")

    factories.add_images(small, 2)
    monkeypatch.setattr(vectors, "store", no_room)
    job = encodings.embed(project=small)
    for _ in range(attempts.MOST_STALLS):
        factories.run_jobs("embed")
    job.refresh_from_db()
    assert (job.status, job.message.startswith("The disk is full.")) == (Status.FAILED, True)
