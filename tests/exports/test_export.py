import csv
import json
from io import BytesIO, StringIO
from zipfile import ZipFile

import numpy as np
import openpyxl
import pytest
from django.core.files.storage import default_storage
from django.core.management import CommandError, call_command

from labeler.models import Origin, Project
from labeler.services.common import bulk
from labeler.services.exports import selection
from labeler.services.labelling import labels
from labeler.services.projects import classes, projects
from labeler.services.suggestions import unfamiliar
from station.errors import Refusal
from tests.support import factories, features
from tests.support.label_files import add_paths, export, exported_rows, labels_of, load

AWKWARD = ["é.jpg", "검사.jpg", "a #1%.jpg", 'a,"b".jpg', "=1+1.jpg"]


@pytest.fixture
def images(project):
    """Twelve in train, four in val and four in test. The first of each clip is certified, the second a person's."""
    images = factories.add_images(project, 20)
    factories.add_labels(project, images[0::4], [0] * 5, origin=Origin.CERTIFIED)
    factories.add_labels(project, images[1::4], [1] * 5)
    factories.add_suggestions(project, images[:4], [0, 0, 0, 1], [0.9, 0.9, 0.99, 0.6])
    return images


def test_the_csv_has_the_public_columns_and_only_labelled_images(project, images, tmp_path):
    call_command("export", "mill", "--output", tmp_path / "out.csv")
    header, first, *rest = (tmp_path / "out.csv").read_text().splitlines()
    assert header.startswith("path,sha256,group,split,label,origin,confidence")
    assert first.startswith(f"clip0_frame_0.jpg,{images[0].sha256},clip0,train,aligned,certified,")
    assert len(rest) == 9


@pytest.mark.parametrize(
    ("query", "origins"),
    [
        ("", {"certified": 5, "human": 5}),
        ("with_suggestions=true", {"certified": 5, "human": 5, "suggested": 2}),
        ("with_suggestions=true&min_confidence=0.7", {"human": 5, "suggested": 1}),
        ("origin=suggested&origin=certified", {"certified": 5, "suggested": 2}),
    ],
)
def test_the_api_filters_by_origin_and_confidence(project, images, admin, query, origins):
    reply = factories.client_for(admin).get(f"/api/projects/mill/export/?{query}")
    found = [row["origin"] for row in csv.DictReader(StringIO(reply.getvalue().decode()))]
    assert {origin: found.count(origin) for origin in found} == origins
    assert reply["Content-Disposition"] == 'attachment; filename="mill-labels.csv"'


def test_another_projects_images_in_between_stay_out(project):
    other = projects.create_project(slug="other")
    for each, path in ((project, "a.jpg"), (other, "b.jpg"), (project, "c.jpg")):
        factories.add_labels(each, add_paths(each, path))
    assert [row["path"] for row in exported_rows(project)] == ["a.jpg", "c.jpg"]


def test_a_name_or_note_stays_text_in_a_spreadsheet(project, annotator):
    factories.add_labels(project, images := add_paths(project, "=1+1.jpg"))
    labels.skip_image(project=project, user=annotator, image_id=images[0].pk, note="@SUM(A1)")
    [row] = exported_rows(project)
    assert (row["path"], row["note"]) == ("'=1+1.jpg", "'@SUM(A1)")
    sheet = openpyxl.load_workbook(BytesIO(export(project, "xlsx"))).active
    assert "f" not in {cell.data_type for cell in sheet[2]}


@pytest.mark.parametrize("format", ["csv", "xlsx", "jsonl", "split", "label_studio"])
def test_awkward_names_round_trip(project, format):
    factories.add_labels(project, add_paths(project, *AWKWARD))
    add_paths(copy := projects.create_project(slug="copy"), *AWKWARD)
    load(copy, export(project, format), f"labels.{format if format in ('csv', 'xlsx', 'jsonl') else 'json'}")
    assert labels_of(copy) == labels_of(project)


def test_image_folder_loads_every_file_of_a_zip_whose_names_would_collide(project, tmp_path):
    from torchvision.datasets import ImageFolder

    paths = ["a/x.jpg", "b/x.jpg", "x_1.jpg", "x.png", "X.JPG", "x~2.jpg", "c/con.jpg", "test_1.jfif", *AWKWARD]
    images = add_paths(project, *paths)
    factories.add_labels(project, images, [0] * 6 + [1] * 7)
    ZipFile(BytesIO(export(project, "folders"))).extractall(tmp_path)
    folder = ImageFolder(tmp_path)
    assert folder.classes == ["aligned", "not_aligned"]
    assert [target for _, target in folder] == [0] * 6 + [1] * 7
    with (tmp_path / "labels.csv").open(encoding="utf-8") as listing:
        names = [row["in_zip"] for row in csv.DictReader(listing)]
    assert len({name.casefold() for name in names}) == 13
    assert names[6:8] == ["not_aligned/_con.jpg", "not_aligned/Test_1.jfif.jpg"]
    assert (tmp_path / names[1]).read_bytes() == factories.picture(1)


def test_a_class_name_cannot_lead_out_of_the_zip(db):
    project = projects.create_project(slug="odd", class_names=["../up", "..?up"])
    factories.add_labels(project, add_paths(project, "a.jpg", "b.jpg"))
    assert ZipFile(BytesIO(export(project, "folders"))).namelist()[:2] == ["_up/a.jpg", "_up~2/b.jpg"]


def test_folders_by_split_hold_machine_made_labels_in_train_only_and_every_class_everywhere(project, images):
    names = ZipFile(BytesIO(export(project, "split_folders"))).namelist()
    assert [name for name in names if name.startswith("test/")] == [
        "test/not_aligned/clip4_frame_1.jpg",
        "test/aligned/",
        "test/not_aligned/",
    ]
    assert "train/aligned/clip0_frame_0.jpg" in names


def test_an_unfamiliar_image_is_listed_but_lies_in_no_class_folder(project, images):
    unfamiliar.publish(project=project, check=unfamiliar.Check("knn", np.array([images[2].pk]), np.ones(1, np.float32)))
    archive = ZipFile(BytesIO(export(project, "folders", with_suggestions=True)))
    rows = csv.DictReader(StringIO(archive.read("labels.csv").decode()))
    assert [(row["path"], row["unfamiliar"], row["in_zip"]) for row in rows if row["origin"] == "suggested"] == [
        ("clip0_frame_2.jpg", "1", ""),
        ("clip0_frame_3.jpg", "0", "not_aligned/clip0_frame_3.jpg"),
    ]
    assert not [name for name in archive.namelist() if "clip0_frame_2" in name]


def test_a_class_that_is_added_during_a_download_is_named(project, images, monkeypatch):
    monkeypatch.setattr(bulk.batches, "__defaults__", (10,))
    rows = selection.rows(project, selection.Selection())
    next(rows)
    classes.add(project=project, names=["rag"])
    factories.add_labels(Project.objects.get(), images[-1:], [2])
    assert list(rows)[-1].label == "rag"


def test_a_stored_file_gone_missing_is_reported(project, images, admin, tmp_path, capsys):
    default_storage.delete(images[1].original)
    call_command("export", "mill", "--output", tmp_path / "out.zip", "--format", "folders")
    assert "missing for 1 of the images: clip0_frame_1.jpg" in capsys.readouterr().out
    assert b"clip0_frame_1.jpg" in ZipFile(tmp_path / "out.zip").read("MISSING.csv")
    client = factories.client_for(admin)
    assert client.post("/api/projects/mill/export/prepare/").data["missing"] == ["clip0_frame_1.jpg"]
    assert b"clip0_frame_1.jpg" in client.get("/p/mill/export/missing/").content


def test_split_json_has_peoples_labels_alone(project, images):
    found = json.loads(export(project, "split", with_suggestions=True))
    assert {split: len(pairs) for split, pairs in found.items()} == {"train": 3, "val": 1, "test": 1}
    assert found["test"] == {"clip4_frame_1.jpg": "not_aligned"}


def test_pseudo_labels_are_in_train_only_and_owe_nothing_to_test_labels(project, admin):
    images = factories.add_images(project, 40)
    features.add_vectors(project, images)
    factories.add_labels(project, images[:8])
    client = factories.client_for(admin)
    with pytest.raises(Refusal, match="Prepare"):
        export(project, "augmented_split")

    def augmented():
        assert client.post("/api/projects/mill/export/prepare/", {"format": "augmented_split"}).data["job"]
        factories.run_jobs("suggest")
        return json.loads(export(project, "augmented_split"))

    before = augmented()
    assert {split: len(pairs) for split, pairs in before.items()} == {"train": 24, "val": 0, "test": 0}
    factories.add_labels(project, [image for image in images if image.split == "test"], [1, 0] * 4)
    assert augmented()["train"] == before["train"]

    factories.add_images(copy := projects.create_project(slug="copy"), 40)
    assert load(copy, json.dumps(before), "mill-augmented_split.json").suggestions == 24
    assert labels_of(copy) == {}


def test_suggestions_in_folders_by_split_owe_nothing_to_test_labels(project, admin):
    images = factories.add_images(project, 20)
    features.add_vectors(project, images)
    factories.add_labels(project, images[:8])
    factories.add_suggestions(project, images[8:9], [1], [0.99])  # As misleading test labels would make it.
    wanted = {"format": "split_folders", "with_suggestions": True}
    with pytest.raises(Refusal, match="Prepare"):
        export(project, **wanted)
    job_id = factories.client_for(admin).post("/api/projects/mill/export/prepare/", wanted).data["job"]
    assert project.jobs.get(pk=job_id).kind == "pseudolabel"
    project.jobs.filter(kind="suggest").delete()
    factories.run_jobs("suggest")
    assert "train/aligned/clip2_frame_0.jpg" in ZipFile(BytesIO(export(project, **wanted))).namelist()


def test_a_failed_export_leaves_the_former_file(project, tmp_path):
    (file := tmp_path / "out.csv").write_text("former")
    with pytest.raises(CommandError, match="not an origin"):
        call_command("export", "mill", "--output", file, "--origin", "human,banana")
    with pytest.raises(CommandError, match="Cannot write"):
        call_command("export", "mill", "--output", tmp_path / "absent" / "out.csv")
    assert (file.read_text(), list(tmp_path.iterdir())) == ("former", [file])
