import pytest
from django.utils import timezone

from labeler.job_kinds import QUEUES
from labeler.models.jobs import Worker
from labeler.models.labels import Origin
from tests.support import auditing
from tests.support.factories import add_images, add_labels, client_for
from tests.support.stored_models import rightly, with_answers


def overview(user):
    return client_for(user).get("/api/projects/mill/overview/").json()


def steps(user):
    return [step["kind"] for step in overview(user)["steps"]]


def estimate(project, *points):
    for labels, error in points:
        project.snapshots.create(label_count=labels, estimated_error=error)


def test_an_empty_project_says_what_to_do(admin, annotator):
    assert (steps(admin), steps(annotator)) == (["import"], [])
    assert "Ask an admin" in client_for(annotator).get("/p/mill/").text


def test_labels_are_counted_by_class_and_origin(project, annotator):
    images = add_images(project, 8)
    add_labels(project, images[:5])
    add_labels(project, images[4:6], [1, 1], origin=Origin.BULK)
    counted = [(row["name"], row["origins"]["human"], row["origins"]["bulk"]) for row in overview(annotator)["classes"]]
    assert counted == [("aligned", 2, 0), ("not_aligned", 2, 2)]


def test_the_curve_keeps_the_last_estimate_for_each_count(project, reviewer, annotator):
    estimate(project, (0, None), (20, 0.3), (40, 0.2), (40, 0.15), (500, 0.01), (60, 0.1))
    assert [tuple(point.values()) for point in overview(reviewer)["history"]] == [(20, 0.3), (40, 0.15), (60, 0.1)]
    assert overview(annotator)["history"] == []


@pytest.mark.parametrize(
    ("confidence", "history", "first"),
    [
        (0.9, [(100, 0.3), (400, 0.1)], "label"),
        (0.9, [(100, 0.1), (400, 0.1)], "review"),
        (0.9995, [(100, 0.1), (400, 0.001)], "audit"),
    ],
)
def test_the_next_step_follows_the_estimated_error(project, reviewer, annotator, confidence, history, first):
    auditing.suggested_images(project, 1_500, confidence=confidence)
    estimate(project, *history)
    assert (steps(reviewer)[0], steps(annotator)) == (first, ["label"])


def test_a_running_audit_comes_first(project, reviewer):
    auditing.suggested_images(project)
    auditing.start(project, reviewer)
    assert overview(reviewer)["steps"][0]["title"] == "Finish the audit"


def test_once_all_is_labelled_an_admin_trains_then_releases(project, admin, reviewer):
    add_labels(project, add_images(project, 20))
    assert (steps(admin), steps(reviewer)) == (["train", "export"], [])
    with_answers(project, rightly)
    assert steps(admin) == ["release", "export"]


def test_it_says_which_workers_are_missing(annotator):
    client = client_for(annotator)
    assert "No worker is running." in client.get("/p/mill/").text
    Worker.objects.bulk_create(Worker(name=queue, queue=queue, heartbeat=timezone.now()) for queue in QUEUES)
    assert "No worker" not in client.get("/p/mill/").text
    Worker.objects.filter(queue="train").delete()
    assert "No worker is running for: train." in client.get("/p/mill/").text
