import pytest

from labeler.models import Tagging
from labeler.services.labelling import tags
from labeler.services.projects import projects
from tests.support.factories import add_images, client_for

API = "/api/projects/mill/"


@pytest.fixture
def ids(project):
    return [image.pk for image in add_images(project, 3)]


def tagged():
    return sorted(Tagging.objects.values_list("image", "tag__name"))


def test_spellings_of_a_name_are_one_tag(project, ids, annotator):
    client = client_for(annotator)
    client.post(API + "tags/", {"images": ids[:2], "tag": "Night  shift"})
    client.post(API + "tags/", {"images": ids, "tag": "night_shift"})
    assert tagged() == [(pk, "Night shift") for pk in ids]
    assert client.get(API + "tags/").json() == {"results": ["Night shift"]}


def test_tagging_and_untagging_are_undone(ids, annotator):
    client = client_for(annotator)
    client.post(API + "tags/", {"images": ids[:1], "tag": "steam", "key": "on"})
    client.post(API + "tags/", {"images": ids, "tag": "steam", "key": "off", "remove": True})
    assert tagged() == []
    client.post(API + "undo/", {"key": "off"})
    assert tagged() == [(ids[0], "steam")]
    client.post(API + "undo/", {"key": "on"})
    assert tagged() == []


def test_an_annotator_cannot_remove_another_persons_tag(project, ids, annotator, reviewer):
    tags.tag_images(project=project, user=reviewer, image_ids=ids[:1], name="steam")
    client_for(annotator).post(API + "tags/", {"images": ids, "tag": "steam", "remove": True})
    assert tagged() == [(ids[0], "steam")]


def test_another_projects_image_is_not_tagged(ids, annotator):
    (foreign,) = add_images(projects.create_project(slug="other"), 1)
    assert client_for(annotator).post(API + "tags/", {"images": [*ids, foreign.pk], "tag": "a"}).status_code == 400
    assert tagged() == []
