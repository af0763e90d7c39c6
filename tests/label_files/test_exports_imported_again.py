"""What Plumbline wrote comes back with the origin that it had, unless somebody has changed it."""

import csv
import json
from io import BytesIO, StringIO
from zipfile import ZipFile

import numpy as np
import pytest

from labeler.models import ImportedSuggestion, Label, Origin, TrainedModel
from labeler.services.evaluation import model_files
from labeler.services.label_files import truth
from labeler.services.projects import projects
from labeler.services.training import training_labels
from tests.support import factories
from tests.support.imports import run_import
from tests.support.label_files import add_paths, export, exported_rows, load

PATHS = ("human.jpg", "accepted.jpg", "certified.jpg", "suggested.jpg", "other.jpg")


@pytest.fixture
def images(project, annotator):
    """All are `aligned`, and the last two only by suggestion."""
    images = add_paths(project, *PATHS)
    for image, origin in zip(images, (Origin.HUMAN, Origin.ACCEPTED, Origin.CERTIFIED), strict=False):
        factories.add_labels(project, [image], [0], origin=origin, user=annotator)
    Label.objects.filter(origin=Origin.CERTIFIED).update(confidence=0.987654)
    factories.add_suggestions(project, images[3:], [0, 0], [0.87654321, 0.91234567])
    return images


@pytest.fixture
def other(db):
    add_paths(other := projects.create_project(slug="other"), *PATHS)
    return other


def as_text(rows, without=""):
    writer = csv.DictWriter(text := StringIO(), [name for name in rows[0] if name != without], extrasaction="ignore")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def edited(project, without=""):
    rows = exported_rows(project, with_suggestions=True)
    return as_text([row | {"label": "not_aligned"} for row in rows[:4]] + rows[4:], without)


def origins(project):
    return [(row["label"], row["origin"], row["author"], row["confidence"]) for row in exported_rows(project)]


def suggested(project):
    return sorted(ImportedSuggestion.objects.filter(action__project=project).values_list("image__path", flat=True))


EDITED = [("not_aligned", "imported", "", ""), *[("not_aligned", "corrected", "", "")] * 3]


@pytest.mark.parametrize("made_by", ["auto", "people"])
@pytest.mark.parametrize("without", ["", "exported_label"], ids=["today", "as release 0.1 wrote it"])
def test_an_edited_row_is_the_editors_label(project, images, without, made_by):
    assert load(project, edited(project, without), made_by=made_by).edited == 4
    assert (origins(project), suggested(project)) == (EDITED, ["other.jpg"])


def test_another_project_sees_the_edits_too(project, images, other):
    load(other, edited(project))
    assert (origins(other), suggested(other)) == (EDITED, ["other.jpg"])


def edited_in_label_studio(project):
    """Person 7 changes the first four. The fourth is a prediction, which Label Studio copies into an annotation."""
    tasks = json.loads(export(project, "label_studio", with_suggestions=True))
    tasks[3]["annotations"] = [{"result": tasks[3].pop("predictions")[0]["result"]}]
    for task in tasks[:4]:
        task["annotations"][0]["completed_by"] = 7
        task["annotations"][0]["result"][0]["value"]["choices"] = ["not_aligned"]
    return json.dumps(tasks)


@pytest.mark.parametrize("target", ["project", "other"])
def test_an_edit_in_label_studio_has_the_origin_of_one_in_a_spreadsheet(project, images, target, request):
    target = request.getfixturevalue(target)
    report = load(target, edited_in_label_studio(project), "tasks.json")
    assert origins(target) == [(label, origin, "7", "") for label, origin, _, _ in EDITED]
    assert (report.edited, suggested(target)) == (4, ["other.jpg"])


def test_an_edit_in_label_studio_of_a_label_that_was_not_blind_is_no_blind_truth(project, images):
    known = truth.read(project=project, file=BytesIO(edited_in_label_studio(project).encode()), name="tasks.json")
    assert known.not_blind == {image.pk for image in images[1:4]}


def test_a_models_edits_are_suggestions(project, images, other):
    load(other, edited(project), made_by="model")
    assert (origins(other), suggested(other)) == ([], sorted(PATHS))


@pytest.mark.parametrize("without", ["", "exported_label"])
def test_a_suggestion_that_has_changed_since_the_export_is_no_edit(project, images, without):
    text = as_text(exported_rows(project, with_suggestions=True), without)
    factories.add_suggestions(project, images[3:], [1, 1], [0.6543217, 0.7654321])
    assert load(project, text, made_by="people").edited == 0
    assert project.images.filter(origin="").count() == 2


@pytest.mark.parametrize("confidence", ["0.912345", ""])
def test_another_certificates_label_is_no_edit(project, images, confidence):
    row = exported_rows(project)[2] | {"label": "not_aligned", "confidence": confidence}
    assert load(project, as_text([row], "exported_label")).edited == 0
    assert origins(project)[2][:2] == ("not_aligned", "certified")


def test_translating_the_class_names_is_no_edit(project, images):
    add_paths(other := projects.create_project(slug="other", class_names=["good", "bad"]), *PATHS)
    load(other, as_text([row | {"label": "good"} for row in exported_rows(project, with_suggestions=True)]))
    assert [origin for _, origin, _, _ in origins(other)] == ["human", "accepted", "certified"]


def test_a_models_labels_as_release_0_1_wrote_them_keep_pseudo_labels_apart(other):
    uses = ("labelled", "validation", "certified", "suggested", "suggested")
    rows = [{"path": path, "sha256": "", "label": "aligned", "use": use} for path, use in zip(PATHS, uses, strict=True)]
    load(other, as_text(rows), "mill-1-labels.csv", made_by="people")
    assert [origin for _, origin, _, _ in origins(other)] == ["imported", "imported", "certified"]
    assert suggested(other) == ["other.jpg", "suggested.jpg"]
    known = truth.read(project=other, file=BytesIO(as_text(rows).encode()), name="labels.csv")
    assert (len(known.classes), len(known.not_blind)) == (3, 1)


def test_a_models_labels_come_back_with_the_origins_that_they_had_then(project, images, other):
    ids, names = np.array([image.pk for image in images]), [each.name for each in project.classes]
    sizes = {"width": 32, "height": 32, "format_version": 1, "label_count": 2, "best_epoch": 1, "seconds": 1}
    classes = {"class_ids": [each.pk for each in project.classes], "class_names": names}
    model = TrainedModel.objects.create(project=project, number=1, settings={}, folder="models/m", **classes, **sizes)
    parts = [training_labels.Labelled(p, np.full(len(p), project.classes[0].pk)) for p in np.split(ids, [2, 3, 5])]
    training_labels.save(model.labels_file, training_labels.TrainingLabels(*parts, ids[:0]))
    factories.add_labels(project, images, [0] * 5)

    load(other, model_files.open_file(model, "labels.csv").read(), made_by="people")
    assert [origin for _, origin, _, _ in origins(other)] == ["human", "accepted", "certified"]
    assert suggested(other) == ["other.jpg", "suggested.jpg"]


def test_exported_class_folders_make_no_suggestion_a_label_unless_it_was_moved(project, images, tmp_path):
    ZipFile(BytesIO(export(project, "folders", with_suggestions=True))).extractall(tmp_path)
    (tmp_path / "not_aligned").mkdir()
    (tmp_path / "aligned/other.jpg").rename(tmp_path / "not_aligned/other.jpg")
    (tmp_path / "aligned/labels.csv").write_bytes(b"\xff another program's")
    job = run_import(copy := projects.create_project(slug="copy"), tmp_path, folder_labels=True)
    assert dict(copy.images.values_list("path", "origin")) == {
        "aligned/human.jpg": "imported",
        "aligned/accepted.jpg": "accepted",
        "aligned/certified.jpg": "certified",
        "aligned/suggested.jpg": "",
        "not_aligned/other.jpg": "corrected",
    }
    assert (suggested(copy), job.result["labelled"], job.result["suggested"]) == (["aligned/suggested.jpg"], 4, 1)
