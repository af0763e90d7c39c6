from playwright.sync_api import expect

from labeler.models import LabelUpload
from labeler.services.projects import projects
from tests.support import browsing, factories
from tests.support.label_files import add_paths, export, labels_of


def choose(page, name, content):
    page.set_input_files("input[type=file]", {"name": name, "mimeType": "text/plain", "buffer": content})


def test_preview_map_a_class_import_and_undo(web, browse, project, admin):
    add_paths(project, "é.jpg", "b.jpg", "1/img.png", "2/img.png")
    page = browse(web, admin, "/p/mill/import-labels/")
    choose(page, "<b>shift.csv", "path;label\né.jpg;aligned\nb.jpg;<i>NOK\nimg.png;aligned\n".encode("cp1252"))
    expect(page.get_by_role("alert")).to_contain_text("not UTF-8")
    page.get_by_label("Encoding").select_option("cp1252")
    expect(page.locator("#count-left_out")).to_have_text("2")
    expect(page.get_by_role("row", name="img.png")).to_contain_text("“1/img.png” or “2/img.png”")
    assert not browsing.accessibility_faults(page)
    page.get_by_label("“<i>NOK”").select_option("not_aligned")
    expect(page.locator("#count-new")).to_have_text("2")
    assert labels_of(project) == {}

    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.locator(".notice.success")).to_contain_text("Imported <b>shift.csv. New labels: 2")
    assert labels_of(project) == {"é.jpg": "aligned", "b.jpg": "not_aligned"}
    assert not LabelUpload.objects.exists()

    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_text("Undone", exact=True)).to_be_visible()
    assert labels_of(project) == {}


def test_export_an_archive_and_import_it_as_another_project(web, browse, project, admin):
    factories.add_labels(project, factories.add_images(project, 4))
    page = browse(web, admin, "/p/mill/export/")
    assert not browsing.accessibility_faults(page)
    with page.expect_download() as table:
        page.get_by_role("button", name="Export").click()
    assert table.value.path().read_bytes() == export(project)
    page.get_by_label("Project archive").check()
    with page.expect_download() as archive:
        page.get_by_role("button", name="Export").click()

    copy = projects.create_project(slug="copy", admin=admin)
    page.goto("/p/copy/import-labels/")
    choose(page, archive.value.suggested_filename, archive.value.path().read_bytes())
    expect(page.locator("[data-job]")).to_be_visible()
    factories.run_jobs("files")
    expect(page.locator(".notice.success")).to_contain_text("Imported 4 images")
    assert labels_of(copy) == labels_of(project)


def test_the_page_waits_for_pseudo_labels_before_it_offers_them(project, admin):
    factories.add_labels(project, factories.add_images(project, 4))
    client = factories.client_for(admin)
    waiting = client.post("/p/mill/export/", {"format": "augmented_split", "origin": "human"}, format="multipart").url
    assert b"Download the file" not in client.get(waiting).content
    factories.run_jobs("suggest")
    assert b"/p/mill/export/download/?format=augmented_split&amp;origin=human" in client.get(waiting).content
