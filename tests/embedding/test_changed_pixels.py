"""What an earlier decoder's pixels left behind."""

import numpy as np
from django.core.files.storage import default_storage

from labeler.services.embedding import encodings, patch_bags
from tests.support.imports import distinct, run_import, write


def test_a_copy_joins_an_image_whose_fingerprint_is_of_other_pixels(project, tmp_path):
    run_import(project, write(tmp_path / "first", {"a.png": distinct(1)}))
    project.images.update(fingerprint=7)
    job = run_import(project, write(tmp_path / "second", {"b.png": distinct(1)}))
    assert job.result["duplicates"] == 1
    assert len(set(project.images.values_list("group", "fingerprint"))) == 1


def test_embedding_afresh_drops_the_stored_patches_too(project, tmp_path, django_capture_on_commit_callbacks):
    run_import(project, write(tmp_path, ["a.png"]))
    grid = np.zeros((1, 1, 4), np.int8)
    (bag := patch_bags.write(project=project, image_id=project.images.get().pk, version="1", grid=grid)).save()
    with django_capture_on_commit_callbacks(execute=True):
        encodings.embed(project=project, afresh=True)
    assert not project.stored_bags.exists()
    assert not default_storage.exists(bag.file)
