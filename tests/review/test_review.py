import pytest
from hypothesis import given
from hypothesis import strategies as st

from labeler.models import Label, Reason
from labeler.services.labelling import queue
from labeler.services.review import review
from labeler.services.suggestions import suggestions
from tests.support import factories, features
from tests.support.grids import API, add_copies, current, ids, listed


@pytest.fixture
def images(project):
    images = factories.add_images(project, 8)
    factories.add_suggestions(project, images, [0] * 6 + [1] * 2, [0.9, 0.6, 0.8, 0.7, 0.99, 0.95, 0.5, 0.97])
    return images


@pytest.fixture
def client(reviewer):
    return factories.client_for(reviewer)


def send(client, *verdicts, key=""):
    rows = [{"image": image.pk, "suggested": shown, "label": chosen} for image, shown, chosen in verdicts]
    return client.post(API + "review/", {"verdicts": rows, **({"key": key} if key else {})})


def test_lists_one_class_least_confident_first(client, images):
    assert ids(listed(client, "review/", suggested="aligned", count=2)) == ids([images[i] for i in (1, 3, 2, 0, 5, 4)])


def test_filters_by_confidence_and_group(client, images):
    middling = listed(client, "review/", least_confidence=0.7, most_confidence=0.9, order="most_confident")
    assert [tile["confidence"] for tile in middling] == [0.9, 0.8, 0.7]
    assert set(ids(listed(client, "review/", group="clip1"))) == set(ids(images[4:]))


@given(confidences=st.lists(st.sampled_from([0.1, 1 / 3, 1.0]), min_size=8, max_size=8), count=st.integers(1, 9))
def test_pages_hold_every_suggestion_once_despite_ties(project, client, images, confidences, count):
    factories.add_suggestions(project, images, [0] * 8, confidences)
    expected = [pk for _, pk in sorted(zip(confidences, ids(images), strict=True))]
    assert ids(listed(client, "review/", count=count)) == expected


def test_deciding_a_page_skips_nothing_on_the_next(client, images):
    first = client.get(API + "review/", {"suggested": "aligned", "count": 2}).json()
    send(client, (images[1], "aligned", "aligned"), (images[3], "aligned", "aligned"))
    assert first["total"] == 6
    assert ids(client.get(first["next"]).json()["results"]) == ids([images[2], images[0]])


def test_accepts_corrects_and_rejects_and_one_undo_takes_it_back(project, client, images):
    verdicts = zip(images, ["aligned"] * 3, ["aligned", "not_aligned", None], strict=False)
    reply = send(client, *verdicts).json()
    assert (reply["stored"], reply["left_alone"]) == (3, [])
    assert current(images[:3]) == [("aligned", "accepted"), ("not_aligned", "corrected"), None]
    assert len(suggestions.pending(project)) == 5

    client.post(API + "undo/", {"action": reply["action"]})
    assert current(images[:3]) == [None] * 3
    assert len(suggestions.pending(project)) == 8
    assert not project.queue_items.filter(reason=Reason.REJECTED, answer=None).exists()


def test_a_rejected_image_goes_to_the_annotators_first(project, client, images, annotator):
    send(client, (images[5], "aligned", None))
    assert queue.next_images(project=project, user=annotator, count=1) == [images[5]]


def test_no_refresh_offers_a_rejected_class_again(project, client):
    images = factories.add_images(project, 40)
    features.add_vectors(project, images)
    factories.add_labels(project, images[:20])
    factories.run_jobs("suggest")
    assert images[30].pk in ids(listed(client, "review/", suggested="aligned"))
    send(client, (images[30], "aligned", None))
    factories.run_jobs("suggest")
    assert images[30].pk not in ids(listed(client, "review/", suggested="aligned"))


def test_accepts_the_class_that_was_shown_after_a_refresh(project, client, images):
    factories.add_suggestions(project, images, [1] * 8, [0.9] * 8)
    send(client, (images[0], project.classes[0].pk, project.classes[0].pk))
    assert current(images[:1]) == [("aligned", "accepted")]


def test_leaves_alone_what_somebody_decided_meanwhile(project, client, images, admin):
    factories.add_labels(project, images[:1], [1])
    review.decide(project=project, user=admin, choices=[review.Choice(images[1].pk, project.classes[0], None)])
    reply = send(client, *[(image, "aligned", "aligned") for image in images[:3]]).json()
    assert reply["left_alone"] == ids(images[:2])
    assert current(images[:3]) == [("not_aligned", "human"), None, ("aligned", "accepted")]


def test_a_repeated_key_is_stored_once_and_answered_alike(client, images):
    replies = [send(client, (images[0], "aligned", "aligned"), key="page").json() for _ in range(2)]
    assert replies[0] == replies[1]
    assert Label.objects.count() == 1


def test_takes_1200_verdicts(project, client):
    images = add_copies(project, 1200)
    assert send(client, *[(image, "aligned", "aligned") for image in images]).json()["stored"] == 1200
    assert set(current(images)) == {("aligned", "accepted")}


@pytest.mark.parametrize(
    ("second", "says"),
    [
        ({"label": "banana"}, "aligned, not_aligned"),
        ({"label": 10**6}, "no class with the id"),
        ({"label": True}, "name as text"),
        ({"image": 10**6}, "no image 1000000"),
        ({"confidence": "nan"}, "confidence"),
    ],
)
def test_one_bad_verdict_stores_none(client, images, second, says):
    good = [{"image": image.pk, "suggested": "aligned", "label": "aligned"} for image in images[:2]]
    reply = client.post(API + "review/", {"verdicts": [good[0], good[1] | second]})
    assert (reply.status_code, Label.objects.count()) == (400, 0)
    assert says in reply.json()["detail"]


def test_two_verdicts_on_one_image_are_refused(client, images):
    assert send(client, (images[0], "aligned", "aligned"), (images[0], "aligned", None)).status_code == 400


@pytest.mark.parametrize("cursor", ["x", "nan_1", "0.5_", "0.5_-1"])
def test_a_bad_cursor_is_refused(client, cursor):
    assert client.get(API + "review/", {"cursor": cursor}).status_code == 400
