"""Whatever a project holds, another with the same images holds the same after reading its export."""

import csv
import json
from hashlib import sha256
from io import BytesIO, StringIO
from zipfile import ZipFile

import numpy as np
import pytest
from django.contrib.auth.models import User
from django.core.files.uploadedfile import SimpleUploadedFile
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from labeler import paths
from labeler.formats import cells
from labeler.models import ActionKind, ImportedSuggestion, Label, Origin, Project, Skip
from labeler.models.jobs import Status
from labeler.models.labels import VOTING
from labeler.services.exports.archives import imports
from labeler.services.labelling import actions, labels, tags
from labeler.services.projects import classes, projects
from labeler.services.suggestions import pseudolabels, suggestions
from tests.support import factories
from tests.support.label_files import add_paths, export, exported_rows, load, rolled_back

LETTERS = "aB1 ,;|\"'=+-@#%?&.é검🙂"
NAMES = st.text(LETTERS, min_size=1, max_size=6).map(lambda name: " ".join(name.split())).filter(bool)
PATHS = (
    st.lists(NAMES, min_size=1, max_size=3)
    .filter(lambda parts: ".." not in parts)
    .map(lambda parts: paths.clean("/".join(parts) + ".jpg"))
)
IMAGES = st.lists(
    st.fixed_dictionaries(
        {
            "path": PATHS | st.just("frame_0001.jpg"),
            "class": st.integers(0, 1),
            "origin": st.sampled_from([*Origin.values, "suggested"]),
            "confidence": st.integers(0, 1000).map(lambda number: number / 1000),
            "split": st.sampled_from(["train", "val", "test"]),
            "tags": st.lists(NAMES, max_size=2),
            "author": NAMES | st.just(""),
            "note": st.text(LETTERS + "\n\t", max_size=8).filter(lambda note: note.strip() or not note),
        }
    ),
    min_size=1,
    max_size=5,
)
CLASSES = st.lists(NAMES, min_size=2, max_size=2, unique_by=classes.comparable)


def pair_of_projects(class_names, wanted):
    source, copy = (projects.create_project(slug=slug, class_names=class_names) for slug in ("source", "copy"))
    add_paths(copy, *(each["path"] for each in wanted))
    images = add_paths(source, *(each["path"] for each in wanted))
    action, _ = actions.begin(project=source, user=None, kind=ActionKind.BULK)
    guessed = []
    for image, each in zip(images, wanted, strict=True):
        source.images.filter(pk=image.pk).update(split=each["split"])
        tags.record(action=action, taggings=[(image.pk, name) for name in each["tags"]])
        Skip.objects.create(action=action, image=image, note=each["note"])
        if each["origin"] == "suggested":
            guessed.append((image, each["class"], each["confidence"]))
        else:
            what = (image.pk, source.classes[each["class"]].pk, each["origin"])
            labels.record(
                action=action, labels=[labels.NewLabel(*what, confidence=each["confidence"], author=each["author"])]
            )
    factories.add_suggestions(source, *(zip(*guessed, strict=True) if guessed else ((), (), ())))
    return source, copy


def keep_as_pseudolabels(project):
    """The suggestions, as a `pseudolabel` job would leave them."""
    guessed = suggestions.pending(project).by_image()
    class_ids, confidences = ([pair[place] for pair in guessed.values()] for place in (0, 1))
    made = pseudolabels.Pseudolabels(np.array(list(guessed), int), np.array(class_ids, int), np.array(confidences))
    pseudolabels.store(job=project.jobs.create(kind="pseudolabel", status=Status.DONE), pseudolabels=made)


def by_split(project, wanted):
    """The bytes, split and class of each image that belongs in an export by split."""
    return {
        (image.sha256, each["split"], project.classes[each["class"]].name)
        for image, each in zip(project.images.order_by("pk"), wanted, strict=True)
        if each["origin"] in VOTING or each["split"] == "train"
    }


def folded(rows):
    """A tag has one spelling in a project: that of its first use."""
    return [
        row | {"tags": sorted(map(classes.comparable, cells.split_tags(cells.unguard(row["tags"]))))} for row in rows
    ]


@pytest.mark.parametrize(
    ("format", "name"),
    [("csv", "a.csv"), ("xlsx", "a.xlsx"), ("jsonl", "a.jsonl"), ("label_studio", "a.json"), ("folders", "a.csv")],
)
@settings(max_examples=15, phases=[Phase.generate])
@given(CLASSES, IMAGES)
def test_every_column_round_trips(db, format, name, class_names, wanted):
    with rolled_back():
        source, copy = pair_of_projects(class_names, wanted)
        content = export(source, format, with_suggestions=True)
        if format == "folders":
            archive = ZipFile(BytesIO(content))
            assert len({name.casefold() for name in archive.namelist() if name.endswith(".jpg")}) == len(wanted)
            content = archive.read("labels.csv")
        assert load(copy, content, name).left_out == 0
        assert folded(exported_rows(copy)) == folded(exported_rows(source))
        guesses = ImportedSuggestion.objects.order_by("image").values_list("image_class__position", "confidence")
        assert list(guesses) == [
            (each["class"], each["confidence"]) for each in wanted if each["origin"] == "suggested"
        ]
        assert load(copy, content, name).action is None


@settings(max_examples=15, phases=[Phase.generate])
@given(CLASSES, IMAGES.filter(lambda wanted: wanted[0]["origin"] in VOTING))
def test_split_json_round_trips(db, class_names, wanted):
    with rolled_back():
        source, copy = pair_of_projects(class_names, wanted)
        load(copy, export(source, "split"), "split.json")
        columns = ("sha256", "split", "image_class__name")
        assert set(copy.images.exclude(origin="").values_list(*columns)) == set(
            source.images.filter(origin__in=VOTING).values_list(*columns)
        )


@settings(max_examples=15, phases=[Phase.generate])
@given(CLASSES, IMAGES)
def test_folders_by_split_hold_each_image_once_and_one_folder_for_a_class(db, class_names, wanted):
    with rolled_back():
        source, _ = pair_of_projects(class_names, wanted)
        keep_as_pseudolabels(source)
        archive = ZipFile(BytesIO(export(source, "split_folders", with_suggestions=True)))
        found, folders = [], set()
        for row in csv.DictReader(StringIO(archive.read("labels.csv").decode(), newline="")):
            split, folder, _ = row["in_zip"].split("/")
            found.append((sha256(archive.read(row["in_zip"])).hexdigest(), split, cells.unguard(row["label"])))
            folders.add((folder.casefold(), row["label"]))
        assert sorted(found) == sorted(by_split(source, wanted))
        assert len({name.casefold() for name in archive.namelist() if name.endswith(".jpg")}) == len(found)
        assert len(folders) == len(dict(folders)) == len({label for _, label in folders})


@settings(max_examples=15, phases=[Phase.generate])
@given(CLASSES, IMAGES.filter(lambda wanted: wanted[0]["origin"] in VOTING or wanted[0]["split"] == "train"))
def test_augmented_split_json_comes_back_as_suggestions(db, class_names, wanted):
    with rolled_back():
        source, copy = pair_of_projects(class_names, wanted)
        keep_as_pseudolabels(source)
        content = export(source, "augmented_split")
        assert list(json.loads(content)) == ["train", "val", "test"]
        assert load(copy, content, "augmented_split.json").left_out == 0
        guesses = ImportedSuggestion.objects.values_list("image__sha256", "image__split", "image_class__name")
        assert set(guesses) == by_split(source, wanted)
        assert not copy.images.exclude(origin="").exists()


@settings(max_examples=6, phases=[Phase.generate])
@given(CLASSES, IMAGES)
def test_an_archive_carries_every_column(db, class_names, wanted):
    with rolled_back():
        source, _ = pair_of_projects(class_names, wanted)
        file = SimpleUploadedFile("archive.zip", export(source, "archive"))
        target = projects.create_project(slug="target")
        imports.start_upload(project=target, user=User.objects.create(username="receiver"), file=file)
        factories.run_jobs("files")
        arrived = Project.objects.get(slug="target")
        assert exported_rows(arrived, with_suggestions=True) == exported_rows(source, with_suggestions=True) != []


def test_label_studio_carries_second_opinions(project, annotator, reviewer):
    [image] = add_paths(project, "a.jpg")
    for user, image_class in zip((reviewer, annotator), project.classes, strict=True):
        labels.label_image(project=project, user=user, role=1, image_id=image.pk, image_class=image_class)
    add_paths(copy := projects.create_project(slug="copy"), "a.jpg")
    load(copy, export(project, "label_studio"), "tasks.json")
    opinions = (
        Label.objects.filter(action__project=copy).order_by("pk").values_list("author", "image_class__name", "opinion")
    )
    assert list(opinions) == [("reviewer", "aligned", False), ("annotator", "not_aligned", True)]


@settings(max_examples=300)
@given(st.text("'=+-@ \t\r\na", max_size=5))
def test_guarded_text_is_never_a_formula_and_comes_back_exactly(text):
    assert not cells.guard(text).lstrip().startswith(("=", "+", "-", "@"))
    assert cells.unguard(cells.guard(text)) == text
