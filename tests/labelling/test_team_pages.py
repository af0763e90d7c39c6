"""The reviewer's questions, the team and the classes in Chromium, by keyboard."""

from playwright.sync_api import expect

from labeler.models import Role
from labeler.services.labelling import labels
from tests.support.browsing import accessibility_faults
from tests.support.factories import add_images, add_labels, member
from tests.support.labelling import label_next, on_show, press, saved


def test_a_reviewer_settles_questions(web, browse, project, annotator, reviewer):
    project.queue_order, project.second_opinion_share = "file", 1
    disagreed, unsure = add_images(project, 2)
    label_next(project, annotator, 0)
    label_next(project, member(project, Role.ANNOTATOR, "second"), 1)
    labels.skip_image(project=project, user=annotator, image_id=unsure.pk, unsure=True, note="<i>Steam</i>")
    page = browse(web, reviewer, "/p/mill/team/")
    assert accessibility_faults(page) == []
    page.get_by_role("link", name="Settle 2").press("Enter")
    expect(page.locator("#said li")).to_have_text(["annotatoraligned", "secondnot_aligned"])
    assert accessibility_faults(page) == []
    assert press(page, "s") == disagreed.path
    expect(page.locator("#said")).to_contain_text("<i>Steam</i>")
    assert [press(page, "1"), press(page, "2")] == [unsure.path, disagreed.path]
    expect(page.locator("#message")).to_contain_text("Nothing waits")
    saved(page)
    assert list(project.images.order_by("pk").values_list("image_class__name", flat=True)) == ["not_aligned", "aligned"]
    page.keyboard.press("z")
    assert on_show(page) == disagreed.path


def test_an_admin_changes_classes_and_chooses_an_example(web, browse, project, admin):
    add_labels(project, add_images(project, 2))
    page = browse(web, admin, "/p/mill/classes/")
    page.on("dialog", lambda question: question.accept())
    for field, name in [("Name of a new class", "bad"), ("Name of class 1", "good")]:
        page.get_by_label(field).fill(name)
        page.keyboard.press("Enter")
        expect(page.locator(".notice")).to_contain_text(name)
    assert accessibility_faults(page) == []
    page.locator("[name=merged]").press("n")
    page.locator("[name=into]").press("b")
    page.get_by_role("button", name="Merge").press("Enter")
    expect(page.locator(".notice")).to_contain_text("Merged into “bad”")

    page.get_by_role("link", name="Choose examples of bad").press("Enter")
    page.get_by_role("button", name="Add clip0_frame_1.jpg").press("Enter")
    page.get_by_label("Caption of example 1").fill("Stops short")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert accessibility_faults(page) == []
    page.goto("/p/mill/label/")
    expect(page.locator("#class-buttons span")).to_have_text(["good", "bad"])
    expect(page.locator("#guide figcaption")).to_have_text("Stops short")
