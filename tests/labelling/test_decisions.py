"""What holds for every writer of decisions."""

import re

import numpy as np
import pytest
from django.apps import apps

from labeler.models import Decision
from labeler.services.labelling import labels, queue, tags
from labeler.services.suggestions import suggestions
from labeler.services.training import training
from labeler.services.unknowns import cluster_decisions, clusters
from tests.support.factories import add_images, add_suggestions, client_for, run_jobs
from tests.support.label_files import load
from tests.support.processes import CHECKOUT

API = "/api/projects/mill/"


@pytest.fixture
def images(project):
    added = add_images(project, 3)
    add_suggestions(project, added, [0, 0, 0], [0.9, 0.9, 0.9])
    return added


def exclude(project, user, image):
    members = np.array([image.pk])
    clusters.store(project=project, searched=members, clusters=[members])
    return cluster_decisions.decide(project=project, user=user, number=1, exclude=True)


def accept(client, images):
    verdicts = [{"image": image.pk, "suggested": "aligned", "label": "aligned"} for image in images]
    return client.post(API + "review/", {"verdicts": verdicts})


def test_no_code_stores_or_undoes_a_decision_past_the_door():
    tables = "|".join(model.__name__ for model in apps.get_models() if issubclass(model, Decision))
    past = re.compile(rf"insert\(({tables}),|\b({tables})(\(action|\.objects\.(bulk_)?create)|update\(undone=")
    files = [file for top in ("labeler", "mlworker") for file in (CHECKOUT / top).rglob("*.py")]
    assert [file.name for file in files if "migrations" not in file.parts and past.search(file.read_text())] == [
        "actions.py"
    ]


def test_a_review_page_that_was_open_leaves_new_junk_alone(project, images, reviewer, admin):
    exclude(project, admin, images[0])
    reply = accept(client_for(reviewer), images).json()
    assert (reply["stored"], reply["left_alone"]) == (2, [images[0].pk])
    assert list(training.labelled_images(project).order_by("pk")) == images[1:]


def test_a_file_of_suggestions_alone_brings_them_to_review(project, images):
    load(project, f"path,label,origin\n{images[0].path},not_aligned,suggested\n")
    run_jobs("suggest")
    assert suggestions.pending(project).by_image()[images[0].pk][0] == project.classes[1].pk


def test_junk_takes_a_label_only_once_its_exclusion_is_undone(project, images, admin):
    exclude(project, admin, images[0])
    client, label = client_for(admin), {"image": images[0].pk, "label": "aligned"}
    assert "junk" in client.post(API + "labels/", label).json()["detail"]
    cluster_decisions.undo(project=project, number=1)
    assert client.post(API + "labels/", label).status_code == 201


def test_new_junk_leaves_the_screen_of_whoever_holds_it(project, images, annotator, admin):
    [held] = queue.next_images(project=project, user=annotator, count=1)
    exclude(project, admin, held)
    assert queue.held(project, annotator) == []


@pytest.mark.parametrize("how", ["accept", "bulk", "label"])
def test_a_note_waits_for_a_ruling_whoever_labels_its_image(how, project, images, annotator, reviewer):
    labels.skip_image(project=project, user=annotator, image_id=images[0].pk, unsure=True, note="Steam")
    client = client_for(reviewer)
    if how == "accept":
        accept(client, images)
    elif how == "bulk":
        client.post(API + "bulk/", {"images": [images[0].pk], "label": "aligned"})
    else:
        client.post(API + "labels/", {"image": images[0].pk, "label": "aligned"})
    [question] = client.get(API + "questions/").json()["results"]
    assert (question["notes"][0]["note"], question["labels"][0]["label"]) == ("Steam", "aligned")
    client.post(API + "questions/", {"image": images[0].pk, "label": "aligned"})
    assert client.get(API + "questions/").json()["waiting"] == 0


@pytest.mark.parametrize(("first", "said"), [({"label": "aligned"}, "as “aligned”"), ({"leave": True}, "no change")])
def test_the_second_reviewer_is_told_of_the_first_ruling(first, said, project, images, annotator, reviewer, admin):
    image = images[0]
    labels.skip_image(project=project, user=annotator, image_id=image.pk, unsure=True)
    client_for(reviewer).post(API + "questions/", {"image": image.pk, **first})
    refusal = client_for(admin).post(API + "questions/", {"image": image.pk, "label": "not_aligned"})
    assert refusal.status_code == 400
    assert re.match(f"reviewer has already settled .*{said}", refusal.json()["detail"])
    assert not image.labels.filter(action__user=admin).exists()


@pytest.mark.parametrize(
    ("steps", "undone", "is_tagged"),
    [
        ("+-+", [2, 1], True),
        ("+-+", [1, 2], True),
        ("++", [0], True),
        ("+--", [1], False),
        ("+-+", [0, 1, 2], False),
    ],
)
def test_an_image_has_the_tags_of_the_active_actions(steps, undone, is_tagged, project, images, reviewer):
    client = client_for(reviewer)
    for number, step in enumerate(steps):
        client.post(API + "tags/", {"images": [images[0].pk], "tag": "steam", "remove": step == "-", "key": number})
    for number in undone:
        assert client.post(API + "undo/", {"key": number}).status_code == 200
    assert tags.given_by(reviewer, [images[0].pk])[images[0].pk] == ["steam"] * is_tagged


@pytest.mark.parametrize(("steps", "stays"), [("a+", False), ("a+ r+", True), ("r+ a+", True), ("r+ r- a+", False)])
def test_an_annotator_cannot_remove_a_tag_that_another_gave_too(steps, stays, project, images, annotator, reviewer):
    clients = {"a": client_for(annotator), "r": client_for(reviewer)}
    for who, step in [*steps.split(), "a-"]:
        reply = clients[who].post(API + "tags/", {"images": [images[0].pk], "tag": "steam", "remove": step == "-"})
    assert (images[0].tags.exists(), reply.json()["stored"]) == (stays, int(not stays))
