import pytest
from playwright.sync_api import expect

from labeler.services.embedding import encodings, vectors
from labeler.services.jobs import attempts
from mlworker.handlers import _embedder
from tests.support import browsing, factories
from tests.support.backbones import tiny_backbone

ENCODINGS = "/api/projects/mill/encodings/"
AWAY_FROM_THE_GAP = [0, 0.8, 0.5, 1]


@pytest.fixture
def labelled(project, tmp_path, settings):
    settings.CACHE_DIR = tmp_path
    project.backbone = tiny_backbone(tmp_path / "tiny")
    project.save()
    factories.add_labels(project, factories.add_images(project, 50)[:40])
    encodings.embed(project=project)
    work()
    return project


@pytest.fixture
def server_admin(admin):
    admin.is_superuser = True
    admin.save()


def work():
    factories.run_jobs("embed")
    factories.run_jobs("suggest")


def test_a_trial_shows_that_a_crop_hurts_and_changes_nothing(labelled, admin):
    client = factories.client_for(admin)
    assert client.post(f"{ENCODINGS}try/", {"region": AWAY_FROM_THE_GAP}).status_code == 202
    work()
    whole, cropped = client.get(ENCODINGS).json()
    assert (whole["active"], whole["wanted"], cropped["embedded"], cropped["compared_labels"]) == (True, True, 40, 40)
    assert whole["held_out_error"] + 0.1 < cropped["held_out_error"]


def test_a_project_that_began_cropped_is_compared_with_the_whole_frame(labelled, admin):
    encodings.change(project=labelled, region=[0.5, 0, 1, 1], backbone=labelled.backbone)
    encodings.embed(project=labelled, afresh=True)
    work()
    factories.client_for(admin).post(f"{ENCODINGS}try/", {})
    work()
    assert [(each.region, each.compared_labels) for each in labelled.encodings.order_by("pk")] == [
        ([0.5, 0, 1, 1], 40),
        (None, 40),
    ]


def test_a_backbone_that_fails_its_trial_harms_nothing(labelled, admin, server_admin, tmp_path):
    client = factories.client_for(admin)
    client.post(f"{ENCODINGS}try/", {"backbone": str(tmp_path / "absent")})
    work()
    working, absent = client.get(ENCODINGS).json()
    assert (working["active"], working["compared_labels"]) == (True, 40)
    assert "could not be loaded" in absent["problem"]


def test_a_backbone_that_kills_the_worker_does_not_stop_later_embedding(labelled, tmp_path, monkeypatch):
    small, huge, load = labelled.backbone, tiny_backbone(tmp_path / "huge", seed=1), _embedder.cached_encoder
    encodings.change(project=labelled, region=None, backbone=huge)
    while attempts.claim(queue="embed", worker="killed"):
        attempts.worker_ended(worker="killed", crashed=True)

    loaded = set()
    monkeypatch.setattr(_embedder, "cached_encoder", lambda name, precision: loaded.add(name) or load(name, precision))
    factories.add_images(labelled, 2)
    encodings.change(project=labelled, region=None, backbone=small)
    work()
    assert (loaded, vectors.embedded_count(labelled)) == ({small}, 52)
    assert "short of memory" in labelled.encodings.get(backbone=huge).problem

    encodings.try_out(project=labelled, region=None, backbone=huge)
    work()
    assert labelled.encodings.values_list("problem", "compared_labels").get(backbone=huge) == ("", 40)


def test_a_name_too_long_for_the_hub_or_a_folder_is_refused(admin):
    assert factories.client_for(admin).post(ENCODINGS, {"backbone": "a" * 300 + "/b"}).status_code == 400


@pytest.mark.parametrize("address", [ENCODINGS, f"{ENCODINGS}try/"])
def test_a_projects_admin_cannot_name_a_folder_of_the_server(admin, tmp_path, address):
    reply = factories.client_for(admin).post(address, {"backbone": str(tmp_path)})
    assert "only its administrator" in reply.json()["detail"]


def test_another_backbone_takes_over(labelled, admin, server_admin, tmp_path):
    wider = tiny_backbone(tmp_path / "wider", hidden_size=48)
    factories.client_for(admin).post(ENCODINGS, {"backbone": wider})
    work()
    assert vectors.load(vectors.active_encoding(labelled))[1].shape == (50, 4 * 48)
    assert factories.client_for(admin).get("/api/projects/mill/").json()["suggested"] == 10


@pytest.mark.parametrize("body", [{"region": [0.6, 0, 0.4, 1]}, {"region": [0, 0, 1]}, {"backbone": " "}])
def test_a_bad_choice_is_refused(project, admin, body):
    assert factories.client_for(admin).post(ENCODINGS, body).status_code == 400
    assert not project.encodings.exists()


def test_a_trial_needs_labels(project, admin):
    assert "needs 20 labelled" in factories.client_for(admin).post(f"{ENCODINGS}try/", {}).json()["detail"]


def test_an_admin_draws_tries_uses_and_goes_back(web, browse, labelled, admin):
    page = browse(web, admin, "/p/mill/region/")
    frame = page.locator("#frame").bounding_box()
    page.mouse.move(frame["x"] + 0.5 * frame["width"], frame["y"] + 0.2 * frame["height"])
    page.mouse.down()
    page.mouse.move(frame["x"] + 2 * frame["width"], frame["y"] + 0.8 * frame["height"], steps=3)
    page.mouse.up()
    page.keyboard.press("ArrowLeft")
    page.keyboard.press("Shift+ArrowDown")
    with page.expect_navigation():
        page.get_by_role("button", name="Try it on the labels").click()
    work()
    expect(page.get_by_text("of 40 labels")).to_have_count(2)
    assert not browsing.accessibility_faults(page)

    with page.expect_navigation():
        page.get_by_role("button", name="Use it").click()
    work()
    assert vectors.active_encoding(labelled).region == pytest.approx([0.49, 0.2, 0.99, 0.81], abs=0.004)
    with page.expect_navigation():
        page.get_by_role("button", name="Use this").click()
    work()
    assert vectors.active_encoding(labelled).region is None
