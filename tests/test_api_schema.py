from django.core.management import call_command
from django.test import Client
from playwright.sync_api import expect

from tests.support.factories import client_for


def test_the_schema_is_valid_and_describes_every_view(db, tmp_path):
    call_command("spectacular", validate=True, fail_on_warn=True, file=str(tmp_path / "schema.yaml"))
    assert "/api/projects/{slug}/labels/" in (tmp_path / "schema.yaml").read_text()


def test_the_schema_is_made_once_and_still_needs_a_login(annotator):
    first, second = (client_for(annotator).get("/api/schema/").data for _ in range(2))
    assert "/api/projects/{slug}/labels/" in first["paths"]
    assert second is first
    assert Client().get("/api/schema/").status_code == 401


def test_the_reference_is_served_from_this_server_alone(web, browse, annotator):
    page, asked = browse(web, annotator, "/account/"), []
    page.on("request", lambda request: asked.append(request.url))
    page.get_by_role("link", name="API reference").click()
    page.get_by_placeholder("Filter by tag").fill("next")
    expect(page.locator('[data-path="/api/projects/{slug}/next/"]')).to_be_visible()
    assert all(url.startswith((web.url, "data:")) for url in asked)
