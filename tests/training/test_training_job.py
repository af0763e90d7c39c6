import json
from io import BytesIO, StringIO

import numpy as np
import onnxruntime
import pytest
import safetensors.numpy
from django.core.files.storage import default_storage
from django.core.management import CommandError, call_command
from PIL import Image

from labeler.management.commands.train import Command
from labeler.models import Job, NoveltyCheck, Origin, Project, Split
from labeler.models.images import original_name
from labeler.models.jobs import Status
from labeler.services.common import id_arrays, stored_arrays
from labeler.services.evaluation import held_out_outputs
from labeler.services.images import splits
from labeler.services.jobs import attempts, jobs
from labeler.services.projects import classes
from labeler.services.suggestions import pseudolabels
from labeler.services.training import retraining, trained_models, training, training_labels
from mlworker import frames, training_inputs
from mlworker.ml.training.training import Training
from station.errors import Refusal
from tests.support import factories
from tests.support.training import TINY, labelled_images, run, start, trained_model


def ids(images, split):
    return [image.pk for image in images if image.split == split]


def test_a_model_learns_and_is_scored_on_blind_labels_of_unseen_groups(project):
    images = labelled_images(project)
    factories.add_labels(project, images[56:60], origin=Origin.ACCEPTED)
    project.groups.filter(name="clip9").update(scores=False)
    job = run(start(project, epochs=3))
    model = job.trained_models.get()
    assert training_labels.load(model.labels_file).labelled.image_ids.tolist() == ids(images[:40], Split.TRAIN)
    assert held_out_outputs.stored(model)[Split.TEST].image_ids.tolist() == [image.pk for image in images[16:20]]
    assert job.result["scores"]["confusion"] == [[2, 0], [0, 2]]
    assert "Of 2 bad images, 0 would pass." in Command().describe(job.result)
    assert not default_storage.exists(training.checkpoint_file(job.result["folder"], "model"))
    assert "head.weight" in safetensors.numpy.load(stored_arrays.load_bytes(model.weights_file))


def test_a_group_that_became_a_test_group_after_the_run_took_it_does_not_score(project):
    images = labelled_images(project, labelled=42)
    job = start(project, epochs=1)
    attempt = attempts.claim(queue="train", worker="test")
    training_inputs.for_attempt(attempt)
    jobs.cancel(job=job)
    splits.give(project=project, splits={image.pk: Split.TEST for image in images[40:44]})
    factories.add_labels(project, images[42:44])
    jobs.retry(job=job)
    assert held_out_outputs.scoring_images(project, Split.TEST).count() == 12
    assert run(job).result["scores"]["images"] == 8


def test_the_onnx_file_alone_crops_resizes_and_names_the_classes(project):
    labelled_images(project)
    project.region = [0.5, 0.25, 1, 0.75]
    project.save()
    model = trained_model(project)
    Project.objects.update(region=None)
    session = onnxruntime.InferenceSession(stored_arrays.load_bytes(model.onnx_file))
    files = [factories.picture(number, size=(320, 240)) for number in (100, 101)]
    [alone] = session.run(["probabilities"], {"image": np.stack([Image.open(BytesIO(data)) for data in files])})
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == ["aligned", "not_aligned"]
    assert alone == pytest.approx(
        np.stack([trained_models.predict(model, f, check_novelty=False).probabilities for f in files]), abs=0.1
    )


def test_a_model_follows_merges_and_says_which_classes_it_lacks(project):
    first, _ = project.classes
    third, _ = classes.add(project=project, names=["bent", "rusty"])
    factories.add_labels(project, factories.add_images(project, 40), [0, 1, 2, 1] * 10)
    job = run(start(project, epochs=1))
    assert "never answers rusty" in training.warnings(job.result)[0]
    project.all_classes.filter(pk=third.pk).update(merged_into=first)
    job = Job.objects.get(pk=job.pk)
    answer = [0.2, 0.3, 0.5] @ trained_models.to_current_classes(job.trained_models.get())
    assert answer == pytest.approx([0.7, 0.3, 0])


def test_only_confident_suggestions_for_unlabelled_training_images_are_learned(project):
    images = labelled_images(project)
    job = start(project, epochs=1, use_suggestions=True)
    class_ids = np.array([image_class.pk for image_class in project.classes] * 30)
    chosen = pseudolabels.Pseudolabels(np.array([image.pk for image in images]), class_ids, np.ones(60, np.float32))
    chosen.confidence[40] = 0.8
    pseudolabels.store(job=job.after, pseudolabels=chosen)
    Job.objects.filter(pk=job.after_id).update(status=Status.DONE)
    model = run(job).trained_models.get()
    assert training_labels.load(model.labels_file).suggested.image_ids.tolist() == ids(images[41:], Split.TRAIN)


def test_a_cancelled_run_resumes_from_its_checkpoint_with_its_first_labels(project, monkeypatch):
    images = labelled_images(project)
    monkeypatch.setattr("mlworker.handlers.train.CHECKPOINT_INTERVAL", 0)
    job, steps, take_step = start(project, epochs=1), [], Training._take_step

    def watched_step(self):
        steps.append(self.step)
        if len(steps) == 5:
            jobs.cancel(job=job)
        take_step(self)

    monkeypatch.setattr(Training, "_take_step", watched_step)
    run(job, expect=Status.CANCELLED)
    assert not project.trained_models.exists()
    factories.add_labels(project, images[40:])
    jobs.retry(job=job)
    assert run(job).result["labels"] == 24
    assert steps[5] in (4, 5)
    assert steps[-1] == 9


def test_mixmatch_comes_with_its_labels_only_twin_and_leaves_unfamiliar_images_out(project):
    strange = id_arrays.pack([image.pk for image in labelled_images(project)[40:42]])
    NoveltyCheck.objects.create(project=project, scored=20, packed_ids=strange, by_arrival=[])
    model = trained_model(project, preset="mixmatch", image_size=32, epochs=1, batch_size=4)
    assert (model.unlabelled_count, model.twin.unlabelled_count) == (10, 0)
    assert model.twin.settings == model.settings | {"mixmatch": False}
    assert trained_models.newest(project) == model


def test_the_published_preset_is_square_and_passes_over_every_label(project, monkeypatch):
    monkeypatch.setattr(frames, "CACHE_BYTES", 20_000)
    damaged = labelled_images(project)[20]  # It is past the cache.
    project.images.filter(pk=damaged.pk).update(sha256="1" * 64)
    stored_arrays.save_bytes(original_name("1" * 64), b"damaged")
    model = trained_model(project, preset="published", epochs=1)
    assert model.job.result["unreadable_labels"] == 1
    assert (model.width, model.height) == (48, 48)
    assert model.settings.items() >= {"steps_per_epoch": 3, "frozen_stages": 0, "learning_rate": 1e-4}.items()


def test_missing_files_are_counted_and_a_lost_class_stops_the_run(project):
    images = labelled_images(project)
    project.images.filter(pk=images[0].pk).update(sha256="0" * 64)
    assert run(start(project, epochs=1)).result["unreadable_labels"] == 1
    project.images.filter(image_class=project.classes[0]).update(sha256="0" * 64)
    assert "12 labelled images are missing" in run(start(project), expect=Status.FAILED).message


def test_too_few_labels_are_refused_with_what_is_missing(project):
    factories.add_labels(project, factories.add_images(project, 8), [0] * 6 + [1] * 2)
    with pytest.raises(Refusal, match="Label at least 3 more of “not_aligned”"):
        start(project)


def test_the_command_sets_and_stops_retraining(project):
    labelled_images(project)
    command = Command()
    command.wait = lambda job: job.params

    def train(*options):
        call_command(command, "mill", "--json", "--epochs", 3, *options, stdout=StringIO())
        return retraining.rule_of(project)

    with pytest.raises(CommandError, match="Retrain after"):
        train("--retrain-every", 1)
    assert not training.runs(project).exists()
    rule = train("--retrain-every", 50)
    assert (rule.every, rule.options["epochs"], train()) == (50, 3, rule)
    assert train("--retrain-every", 0) is None


def test_retraining_starts_once_after_enough_new_labels(project):
    images = labelled_images(project)
    retraining.set_rule(project=project, every=10, **TINY)
    counts = []
    for batch in (images[40:49], images[49:50], images[50:51]):
        factories.add_labels(project, batch)
        retraining.start_if_due(project)
        training.runs(project).update(status=Status.DONE)
        counts.append(training.runs(project).count())
    assert counts == [0, 1, 1]
    assert training.runs(project).get().params.items() >= TINY.items()
