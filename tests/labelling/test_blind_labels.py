"""Nothing on the label page gives an image's class away."""

import pytest
from playwright.sync_api import expect

from labeler.models import ActionKind, Origin, Project, Reason
from labeler.services.images import importing
from labeler.services.labelling import actions, examples, labels, queue, tags
from tests.support.factories import add_images, add_labels, client_for, picture
from tests.support.grids import API
from tests.support.labelling import PAGE, id_on_show, label_next, leave_by, press, saved
from tests.support.new_files import add_files


def add_named(project, pattern):
    add_files(project, [importing.NewFile(pattern.format(number), picture(number)) for number in range(1, 9)])
    return list(project.images.order_by("frame"))


def test_no_path_is_shown_while_labelling_peeking_or_undoing(web, browse, project, annotator):
    add_named(project, "pitted_surface/pitted_frame_{}.jpg")
    Project.objects.update(queue_order="file")
    page = browse(web, annotator, PAGE)
    for key in ["1", "s", "ArrowRight", "Escape", "z"]:
        leave_by(page, key)
        id_on_show(page)
        assert "pitted" not in page.content()
    saved(page)


def test_a_reviewer_rules_without_the_path(web, browse, project, annotator, reviewer):
    image = add_named(project, "pitted_surface/pitted_{}.jpg")[0]
    labels.skip_image(project=project, user=annotator, image_id=image.pk, unsure=True)
    page = browse(web, reviewer, "/p/mill/questions/")
    assert id_on_show(page) == image.pk
    assert "pitted" not in page.content()


@pytest.mark.parametrize(
    ("pattern", "has_neighbours"),
    [
        ("not_aligned/not_aligned_{}.jpg", False),
        ("Not aligned ({}).jpg", False),
        ("aligned.{}.jpg", False),
        ("aligned/img_{}.jpg", True),
        ("aligned_frame_{}.jpg", True),
    ],
)
def test_images_numbered_within_their_class_are_no_sequence_to_peek_at(project, annotator, pattern, has_neighbours):
    image = add_named(project, pattern)[3]
    around = client_for(annotator).get(f"{API}images/{image.pk}/around/").json()
    assert bool(around["before"]) == bool(around["after"]) == has_neighbours


def test_an_example_leaves_the_guideline_when_it_comes_for_a_label(web, browse, project, annotator):
    asked, other = add_images(project, 2)
    add_labels(project, [asked, other], origin=Origin.ACCEPTED)
    for image in (asked, other):
        examples.add(project=project, image_id=image.pk, caption=f"Example {image.pk}")
    queue.add(project=project, image_ids=[asked.pk], reason=Reason.TEST)
    page = browse(web, annotator, PAGE)
    assert id_on_show(page) == asked.pk
    expect(page.locator("#guide figure:visible")).to_have_text([f"Example {other.pk}"])
    page.keyboard.press("e")
    expect(page.locator("dialog figure:visible")).to_have_text([f"Example {other.pk}"])


def test_a_second_annotation_is_not_shown_beside_ones_own_first(web, browse, project, annotator):
    add_images(project, 2)
    page = browse(web, annotator, PAGE)
    first = id_on_show(page)
    press(page, "1"), press(page, "2")
    saved(page)
    expect(page.locator("#recent button:visible")).to_have_text(["not_aligned", "aligned"])
    queue.add(project=project, image_ids=[first], reason=Reason.SECOND_LOOK)
    assert id_on_show(page) == first
    expect(page.locator("#recent button:visible")).to_have_text(["not_aligned"])


def test_only_tags_given_by_hand_since_the_last_label_are_shown(project, admin):
    (image,) = add_images(project, 1)

    def shown():
        (offered,) = client_for(admin).post(API + "leases/", {"holding": [], "count": 1}).json()["results"]
        return offered["tags"]

    from_file, _ = actions.begin(project=project, user=admin, kind=ActionKind.BULK)
    tags.record(action=from_file, taggings=[(image.pk, "pit")])
    tags.tag_images(project=project, user=admin, image_ids=[image.pk], name="short bar")
    assert shown() == ["short bar"]
    queue.end_lease(user=admin, image_id=image.pk)
    label_next(project, admin, 1)
    queue.add(project=project, image_ids=[image.pk], reason=Reason.SECOND_LOOK)
    assert shown() == []
    tags.tag_images(project=project, user=admin, image_ids=[image.pk], name="steam")
    assert shown() == ["steam"]
