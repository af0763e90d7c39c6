import numpy as np
from django.core.files.storage import default_storage

from labeler.models import Split
from labeler.services.jobs import jobs
from labeler.services.suggestions import pseudolabels
from tests.support import factories
from tests.support.features import add_vectors


def choose(project):
    job = jobs.enqueue(project=project, kind="pseudolabel")
    factories.run_jobs("suggest")
    job.refresh_from_db()
    return job


def test_labels_of_the_test_split_change_nothing(project):
    images = factories.add_images(project, 120)
    add_vectors(project, images)
    factories.add_labels(project, images[:60])
    before = pseudolabels.load(choose(project))

    in_test = [image for image in images[:60] if image.split == Split.TEST]
    factories.add_labels(project, in_test, [1, 0] * (len(in_test) // 2))
    after = pseudolabels.load(choose(project))

    assert before.image_ids.tolist() == [image.pk for image in images[60:] if image.split != Split.TEST]
    assert before.class_ids.tolist() == [image_class.pk for image_class in project.classes] * 24
    assert all(map(np.array_equal, before, after))


def test_a_project_with_no_vectors_has_none(project):
    assert pseudolabels.latest(project).image_ids.size == 0
    assert pseudolabels.load(choose(project)).image_ids.size == 0


def test_old_ones_are_kept_only_for_a_job_that_follows(project):
    followed = choose(project)
    jobs.enqueue(project=project, kind="train", after=followed)
    unneeded, newest = choose(project), choose(project)

    stored = default_storage.listdir(f"pseudolabels/{project.pk}")[1]
    assert {f"{followed.pk}.npz", f"{newest.pk}.npz"} <= set(stored)
    assert f"{unneeded.pk}.npz" not in stored
