import pytest
from django.core.management import CommandError, call_command

from labeler.models import Project
from tests.support.factories import client_for


def test_the_command_takes_classes_a_pass_class_and_a_region(db):
    call_command(
        "create_project", "tiles", "--classes", "ok, crack,fray", "--pass-class", "OK", "--region", ".1,0,1,.5"
    )
    project = Project.objects.get()
    assert [image_class.name for image_class in project.classes] == ["ok", "crack", "fray"]
    assert (project.pass_class.name, project.region) == ("ok", [0.1, 0, 1, 0.5])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["mill"], "already exists"),
        (["two words"], "letters, numbers"),
        (["new", "--classes", "one"], "at least two"),
        (["new", "--classes", "a,,b"], "needs a name"),
        (["new", "--classes", "not aligned,Not_Aligned"], "already a class"),
        (["new", "--classes", "ok,unsure"], "cannot tell"),
        (["new", "--classes", "a,b", "--pass-class", "c"], "Its classes are: a, b"),
        (["new", "--region", "0,0,640,480"], "fraction of the frame"),
        (["new", "--region", "nan,0,1,1"], "fraction of the frame"),
        (["new", "--region", "0.8,0,0.2,1"], "beyond its left and top"),
    ],
)
def test_a_bad_project_is_refused_with_the_cause(project, arguments, cause):
    with pytest.raises(CommandError, match=cause):
        call_command("create_project", *arguments)
    assert Project.objects.count() == 1


def test_an_admin_creates_a_project_in_the_browser(admin):
    form = {"name": "<b>Tiles</b>", "slug": "tiles", "classes": "good\r\n\r\nbad\r\n", "pass_class": "good"}
    page = client_for(admin).post("/new/", form, format="multipart", follow=True)
    assert "&lt;b&gt;Tiles" in page.text
    assert "<b>Tiles" not in page.text
    assert [str(image_class) for image_class in Project.objects.get(slug="tiles").classes] == ["good", "bad"]


def test_settings_change_through_the_page(project, admin):
    client = client_for(admin)
    form = {**client.get("/p/mill/settings/").context["form"].initial, "neighbours": 3, "vote_space": "plain"}
    assert client.post("/p/mill/settings/", form, format="multipart").status_code == 302
    project.refresh_from_db()
    assert (project.neighbours, project.vote_space, project.pass_class.name) == (3, "plain", "aligned")


def test_settings_change_through_the_api_within_their_limits(admin):
    client = client_for(admin)
    assert client.patch("/api/projects/mill/", {"pass_class": None}).json()["pass_class"] is None
    assert client.patch("/api/projects/mill/", {"neighbours": 0}).status_code == 400
    assert client.get("/api/projects/mill/").json()["neighbours"] == 5
