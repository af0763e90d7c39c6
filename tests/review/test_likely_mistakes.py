import pytest

from labeler.models import Label
from tests.support import factories, features
from tests.support.grids import API, add_disputes, current, ids, listed


@pytest.fixture
def images(project):
    images = factories.add_images(project, 4)
    factories.add_labels(project, images)
    add_disputes(factories.add_suggestions(project, [], [], []), images, [0.6, 0.9, 0.7, 0.7])
    return images


@pytest.fixture
def client(reviewer):
    return factories.client_for(reviewer)


def rule(client, tile, label):
    ruling = {"image": tile["id"], "label_id": tile["dispute"]["label_id"], "label": label}
    return client.post(API + "disputes/", {"rulings": [ruling]}).json()


def test_lists_the_likeliest_first(client, images):
    tiles = listed(client, "disputes/", count=1)
    assert ids(tiles) == ids([images[i] for i in (1, 2, 3, 0)])
    assert (tiles[0]["label"]["name"], tiles[0]["dispute"]["likeliest"]["name"]) == ("not_aligned", "aligned")


@pytest.mark.parametrize(("label", "origin"), [("not_aligned", "human"), ("aligned", "corrected")])
def test_a_ruling_stands_through_refreshes_until_it_is_undone(project, client, images, label, origin):
    reply = rule(client, listed(client, "disputes/")[0], label)
    assert current(images[1:2]) == [(label, origin)]
    add_disputes(factories.add_suggestions(project, [], [], []), images, [1] * 4)
    assert images[1].pk not in ids(listed(client, "disputes/"))

    client.post(API + "undo/", {"action": reply["action"]})
    add_disputes(factories.add_suggestions(project, [], [], []), images, [1] * 4)
    assert current(images[1:2]) == [("not_aligned", "human")]
    assert images[1].pk in ids(listed(client, "disputes/"))


def test_a_label_replaced_meanwhile_is_left_alone(project, client, images):
    tile = listed(client, "disputes/")[0]
    factories.add_labels(project, images[1:2], [1])
    assert tile["id"] not in ids(listed(client, "disputes/"))
    assert rule(client, tile, "aligned")["left_alone"] == [tile["id"]]
    assert current(images[1:2]) == [("not_aligned", "human")]


def test_a_real_refresh_lists_a_flipped_label_and_changes_none(project, client):
    images = factories.add_images(project, 80)
    features.add_vectors(project, images)
    factories.add_labels(project, images, [(index + (index == 7)) % 2 for index in range(80)])
    factories.run_jobs("suggest")
    assert ids(listed(client, "disputes/"))[0] == images[7].pk
    assert Label.objects.count() == 80
