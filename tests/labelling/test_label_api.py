from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import requests
from django.db import connection, transaction
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from labeler.db import sql
from labeler.models import Label, Lease, Origin, Reason, Role
from labeler.services.accounts import tokens
from labeler.services.images import importing
from labeler.services.labelling import actions, labels, queue
from labeler.services.projects import classes, projects
from tests.support.factories import add_images, add_labels, client_for, member, picture
from tests.support.new_files import add_files

API = "/api/projects/mill/"


@pytest.fixture
def images(project):
    return add_images(project, 6)


def next_ids(client, **wanted):
    return [image["id"] for image in client.post(API + "next/", wanted).json()["results"]]


def label(client, image, name, key=None):
    return client.post(API + "labels/", {"image": image.pk, "label": name, **({"key": key} if key else {})})


def current(image):
    image.refresh_from_db()
    return image.image_class and image.image_class.name, image.origin


def test_a_repeated_key_is_stored_once(images, annotator):
    client = client_for(annotator)
    first, second = (label(client, images[0], "aligned", "k").json() for _ in range(2))
    assert first == second
    assert Label.objects.count() == 1
    assert current(images[0]) == ("aligned", "human")


def test_an_unknown_class_is_refused_with_the_valid_ones(images, annotator):
    reply = label(client_for(annotator), images[0], "banana")
    assert reply.status_code == 400
    assert "aligned, not_aligned" in reply.json()["detail"]


def test_another_projects_image_is_refused(annotator):
    (foreign,) = add_images(projects.create_project(slug="other"), 1)
    assert label(client_for(annotator), foreign, "aligned").status_code == 400
    assert not Label.objects.exists()


def test_undo_brings_back_the_label_before(images, annotator):
    client = client_for(annotator)
    label(client, images[0], "aligned", "a")
    label(client, images[0], "Not aligned ", "b")
    assert current(images[0]) == ("not_aligned", "human")
    client.post(API + "undo/", {"key": "b"})
    assert current(images[0]) == ("aligned", "human")
    client.post(API + "undo/", {"key": "a"})
    assert current(images[0]) == (None, "")
    assert next_ids(client, count=1, resume=True) == [images[0].pk]


def test_only_an_admin_undoes_another_persons_action(images, annotator, reviewer, admin):
    action = label(client_for(annotator), images[0], "aligned").json()
    assert client_for(reviewer).post(API + "undo/", action).status_code == 403
    assert client_for(admin).post(API + "undo/", action).status_code == 200


def test_an_annotator_does_not_replace_another_persons_label(project, images, annotator, reviewer):
    add_labels(project, images[:1], [0], origin=Origin.CORRECTED, user=reviewer)
    label(client_for(annotator), images[0], "not_aligned")
    assert current(images[0]) == ("aligned", "corrected")
    assert images[0].labels.get(opinion=True).image_class.name == "not_aligned"


def test_a_persons_label_beats_a_later_certified_one(project, images):
    add_labels(project, images[:1], [0])
    add_labels(project, images[:1], [1], origin=Origin.CERTIFIED)
    assert current(images[0]) == ("aligned", "human")


def test_an_abandoned_image_returns_to_the_queue(images, annotator, reviewer):
    held = next_ids(client_for(annotator))
    other = client_for(reviewer)
    assert next_ids(other) == []
    Lease.objects.update(expires=timezone.now() - timedelta(seconds=1))
    assert sorted(next_ids(other)) == sorted(held)


def test_a_skipped_image_goes_only_to_others(images, annotator, reviewer):
    client = client_for(annotator)
    skipped = next_ids(client)[0]
    client.post(API + "skips/", {"image": skipped})
    assert next_ids(client) == []
    assert next_ids(client_for(reviewer)) == [skipped]


def test_queue_items_come_first_by_urgency(project, images, annotator):
    queue.add(project=project, image_ids=[images[4].pk, images[2].pk], reason=Reason.ACTIVE)
    queue.add(project=project, image_ids=[images[5].pk], reason=Reason.REJECTED)
    assert next_ids(client_for(annotator))[:3] == [images[5].pk, images[4].pk, images[2].pk]


def test_people_labelling_at_once_never_share_an_image(web, project):
    add_images(project, 60)
    keys = [tokens.create(user=member(project, Role.ANNOTATOR, f"annotator{n}"), name="Tests")[1] for n in range(6)]

    def work(key):
        session, seen = requests.Session(), []
        session.headers["Authorization"] = f"Token {key}"
        while batch := session.post(f"{web.url}{API}next/", json={"count": 3}).json()["results"]:
            for image in batch:
                session.post(
                    f"{web.url}{API}labels/", json={"image": image["id"], "label": "aligned"}
                ).raise_for_status()
                seen.append(image["id"])
        return seen

    with ThreadPoolExecutor(len(keys)) as pool:
        given = [image_id for seen in pool.map(work, keys) for image_id in seen]
    assert len(given) == len(set(given)) == Label.objects.count() == 60


def test_leases_are_kept_freed_and_reported_lost(project, images, annotator, reviewer):
    client = client_for(annotator)
    first, second, third = next_ids(client, count=3)
    client_for(reviewer).post(API + "labels/", {"image": third, "label": "aligned"})
    reply = client.post(API + "leases/", {"holding": [first, third], "count": 1}).json()
    assert ([image["id"] for image in reply["results"]], reply["lost"]) == ([second], [third])
    client.post(API + "leases/", {"holding": [first], "seconds": 0})
    others = next_ids(client_for(reviewer))
    assert (first in others, second in others) == (True, False)


def test_resuming_gives_the_same_images_in_the_same_order(images, annotator):
    client = client_for(annotator)
    assert next_ids(client, count=3) + next_ids(client, count=3) == next_ids(client, count=6, resume=True)


def test_a_label_waits_for_the_disk_though_a_lease_does_not(transactional_db, project, images, annotator):
    assert queue.next_images(project=project, user=annotator, count=1)
    question, answer = {"sqlite": ("PRAGMA synchronous", 2), "postgresql": ("SHOW synchronous_commit", "on")}[
        connection.vendor
    ]
    assert sql.run(question) == [(answer,)]


@given(st.lists(st.tuples(st.sampled_from(["aligned", "not_aligned", "undo"]), st.integers(0, 9)), max_size=12))
def test_the_newest_active_label_is_current(project, images, annotator, steps):
    with transaction.atomic():
        active = []
        for step, number in steps:
            if step != "undo":
                given = {"image_id": images[number % 2].pk, "image_class": classes.find(project, step)}
                action = labels.label_image(project=project, user=annotator, role=Role.ANNOTATOR, **given)
                active.append((action, number % 2, step))
            elif active:
                actions.undo(action=active.pop(number % len(active))[0])
        expected = {0: None, 1: None} | {index: name for _, index, name in active}
        assert {index: current(images[index])[0] for index in expected} == expected
        transaction.set_rollback(True)


def test_the_frames_around_cross_a_recordings_stretches(project, annotator):
    files = [importing.NewFile(f"img_{number:03}.jpg", picture(number)) for number in range(60)]
    add_files(project, files)
    last = project.images.get(frame=project.groups.order_by("first")[0].last)
    around = client_for(annotator).get(f"{API}images/{last.pk}/around/").json()
    assert around["before"][0]["path"] == f"img_{last.frame - 1:03}.jpg"
    assert around["after"][0]["path"] == f"img_{last.frame + 1:03}.jpg"
