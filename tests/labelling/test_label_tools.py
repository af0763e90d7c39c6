"""The files that Label Studio and ViT-KNN really wrote."""

import json
from collections import Counter

import pytest

from labeler.models import Image, ImportedSuggestion, Label
from tests.support.label_files import add_paths, labels_of, load


@pytest.mark.parametrize("name", ["all_tasks.json", "all_tasks.min.json", "all_tasks.csv"])
def test_label_studios_three_exports_agree(project, datasets, name):
    folder = datasets / "label-studio"
    tasks = json.loads((folder / "all_tasks.json").read_text())
    add_paths(project, *(task["data"]["image"].rpartition("/")[2] for task in tasks))
    report = load(project, (folder / name).read_bytes(), name)
    assert report.left_out == 0
    assert {path[:5]: label for path, label in labels_of(project).items()} == dict.fromkeys(
        ["00000", "00050", "00075", "00125", "00150"], "aligned"
    )
    twice = Label.objects.filter(image__path__startswith="00050").order_by("pk")
    assert list(twice.values_list("author", "image_class__name", "opinion")) == [
        ("2", "aligned", False),
        ("3", "not_aligned", True),
    ]
    assert Label.objects.count() == 6


def test_label_studios_predictions_are_suggestions_and_other_choices_are_tags(project):
    first, second = add_paths(project, "a.jpg", "b.jpg")

    def chose(*names):
        return {"result": [{"type": "choices", "value": {"choices": [name]}} for name in names]}

    tasks = [
        {"data": {"frame": "s3://bucket/a.jpg"}, "annotations": [chose("aligned", "night")]},
        {"data": {"frame": "s3://bucket/b.jpg"}, "predictions": [{**chose("not_aligned"), "score": 0.7}]},
    ]
    load(project, json.dumps(tasks), "tasks.json")
    assert (labels_of(project), first.tags.get().name) == ({"a.jpg": "aligned"}, "night")
    assert ImportedSuggestion.objects.values_list("image", "confidence").get() == (second.pk, 0.7)


@pytest.fixture
def mill(project, datasets):
    """Rows for all 15,630 of the mill's frames, under the paths that importing its top folder would give."""
    folder = datasets / "vit-knn"
    paths = [path.split("/", 4)[4] for path in json.loads((folder / "idx_to_imgpath.json").read_text()).values()]
    group = project.groups.create(name="all", split="train")
    place = {"project": project, "width": 1, "height": 1, "group": group, "split": "train"}
    Image.objects.bulk_create(Image(path=path, sha256=f"{number:064x}", **place) for number, path in enumerate(paths))
    return lambda name: load(project, (folder / name).read_bytes(), name)


def test_every_file_of_the_mill_project(project, mill):
    report = mill("split.json")
    assert (report.new, report.left_out, report.cut_groups) == (4531, 0, 1)
    splits = Counter(project.images.exclude(origin="").values_list("split", flat=True))
    assert splits == {"train": 3171, "val": 678, "test": 682}

    pairs = [mill(f"{light}_light_labels.json") for light in ("good", "bad")]
    assert [(report.unchanged, report.tags, report.left_out) for report in pairs] == [(2233, 2233, 0), (2002, 2002, 0)]
    assert project.tags.get(name="bg_only").images.count() == 71
    assert mill("idx_to_imgpath.json").unchanged == 296

    assert mill("pseudo_labeled_data.json").suggestions == 10_038
    assert mill("augmented_split.json").matched == 12_085
    assert Label.objects.count() == 4531
