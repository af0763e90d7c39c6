import numpy as np
import pytest

from labeler.models import Image, Job
from labeler.models.jobs import Status
from labeler.services.embedding import encodings, shards, vectors
from labeler.services.jobs import attempts, jobs
from mlworker import tasks
from mlworker.handlers import _embedder
from tests.support import factories
from tests.support.backbones import tiny_backbone
from tests.support.grids import add_copies


@pytest.fixture
def images(project, tmp_path, settings):
    settings.CACHE_DIR = tmp_path
    project.backbone = tiny_backbone(tmp_path / "tiny")
    project.save()
    for name in ("lead", "second"):
        attempts.beat(worker=name, queue="embed", attempt=None)
    return add_copies(project, 100)


def stored_ids(project):
    return sorted(vectors.embedded_ids(vectors.active_encoding(project)).tolist())


def lead_with(project, monkeypatch, meanwhile):
    """Run the embed job. `meanwhile` gets the second worker's attempt while the lead holds its first batch."""
    embed_batch = _embedder.Embedder.embed_batch

    def interrupted(*arguments):
        monkeypatch.setattr(_embedder.Embedder, "embed_batch", embed_batch)
        meanwhile(attempts.claim(queue="embed", worker="second"))
        embed_batch(*arguments)

    monkeypatch.setattr(_embedder.Embedder, "embed_batch", interrupted)
    job = encodings.embed(project=project)
    factories.run_jobs("embed")
    return Job.objects.get(pk=job.pk)


def test_an_idle_worker_embeds_all_but_the_leads_batch(project, images, monkeypatch):
    def help_out(attempt):
        tasks.run(attempt)
        assert len(stored_ids(project)) == 100 - _embedder.FIRST_BATCH

    job = lead_with(project, monkeypatch, help_out)
    assert (job.status, job.result["added"]) == (Status.DONE, 100)
    assert stored_ids(project) == [image.pk for image in images]


def test_the_batch_of_a_worker_that_falls_silent_is_embedded_once(project, images, monkeypatch):
    frozen = []

    def claim_and_freeze(attempt):
        wanted = np.array([image.pk for image in images])
        encoding = encodings.wanted(project=project)
        frozen.extend([attempt, shards.claim(job=attempt.job, encoding=encoding, wanted=wanted, mark=0, count=9)[0]])

    def notice_silence(seconds):
        assert set(stored_ids(project)) == {image.pk for image in images} - set(frozen[1].tolist())
        attempts.worker_ended(worker="second", crashed=True)

    monkeypatch.setattr(_embedder, "sleep", notice_silence)
    assert lead_with(project, monkeypatch, claim_and_freeze).status == Status.DONE
    assert stored_ids(project) == [image.pk for image in images]
    with pytest.raises(attempts.Superseded), frozen[0].publishing():
        pass


def test_the_lead_reports_a_file_that_a_share_could_not_read(project, images, monkeypatch):
    last = max(images, key=lambda image: image.shuffle)
    Image.objects.filter(pk=last.pk).update(sha256="0" * 64)
    job = lead_with(project, monkeypatch, tasks.run)
    assert (job.result["embedded"], [failure["path"] for failure in job.result["failures"]]) == (99, [last.path])


def test_a_worker_with_other_weights_adds_nothing_and_is_not_asked_again(project, images, monkeypatch):
    def help_with_other_weights(attempt):
        tiny_backbone(project.backbone, seed=1)
        with monkeypatch.context() as patch:
            patch.setattr(_embedder, "cached_encoder", _embedder.cached_encoder.__wrapped__)
            tasks.run(attempt)

    assert lead_with(project, monkeypatch, help_with_other_weights).result["added"] == 100
    assert "other weights" in project.jobs.get(kind=shards.SHARD).message
    assert project.encodings.count() == 1


def test_shares_end_with_a_cancelled_lead(project, images, monkeypatch):
    def cancel_then_help(attempt):
        jobs.cancel(job=project.jobs.get(kind="embed"))
        tasks.run(attempt)

    assert lead_with(project, monkeypatch, cancel_then_help).status == Status.CANCELLED
    assert not project.jobs.filter(finished=None).exists()
    assert not vectors.count(encodings.wanted(project=project))
