import pytest

from labeler.models import Action, Label
from labeler.services.projects import projects
from tests.support.factories import add_images, client_for, member

API = "/api/projects/mill/"


@pytest.fixture
def images(project):
    return add_images(project, 3)


def send(sender, *decisions, **more):
    batch = [{"path": path, "body": body} for path, body in decisions]
    return client_for(sender).post(API + "decisions/", {"decisions": batch, **more})


def statuses(reply):
    return [result["status"] for result in reply.json()["results"]]


def test_a_batch_sent_twice_is_stored_once_and_in_order(project, images, annotator):
    decisions = [
        ("labels/", {"image": images[0].pk, "label": "aligned", "key": "a"}),
        ("undo/", {"key": "a"}),
        ("labels/", {"image": images[0].pk, "label": "not_aligned", "key": "b"}),
    ]
    assert statuses(send(annotator, *decisions)) == statuses(send(annotator, *decisions)) == [201, 200, 201]
    assert Label.objects.count() == 2
    assert project.images.get(pk=images[0].pk).image_class.name == "not_aligned"


def test_a_refused_decision_stops_no_other(images, annotator):
    reply = send(
        annotator,
        ("labels/", {"image": images[0].pk, "label": "banana"}),
        ("labels/", {}),
        ("next/", {}),
        ("nowhere/", {}),
        ("undo/", {"key": "never sent"}),
        ("labels/", {"image": images[1].pk, "label": "aligned"}),
    )
    assert statuses(reply) == [400, 400, 400, 400, 404, 201]
    assert all(result["reply"]["detail"] for result in reply.json()["results"][:-1])
    assert Action.objects.count() == 1


def test_one_persons_decisions_are_not_taken_from_another(images, annotator, reviewer):
    outsider = member(projects.create_project(slug="other"), annotator.memberships.get().role, "outsider")
    decision = ("labels/", {"image": images[0].pk, "label": "aligned"})
    assert [send(user, decision, user=annotator.pk).status_code for user in (reviewer, outsider)] == [401, 401]
    assert not Label.objects.exists()
