import json
from io import StringIO
from xml.etree import ElementTree

import pytest
from django.conf import settings
from django.core.management import CommandError, call_command

from labeler.management.commands.simulate import Command
from labeler.models import Job, Label
from labeler.services.projects import projects
from tests.support import factories
from tests.support.features import add_vectors


def write_truth(path, images):
    rows = [f"{image.path},{('aligned', 'not_aligned')[number % 2]}" for number, image in enumerate(images)]
    path.write_text("\n".join(["path,label", *rows]))
    return path


def test_it_labels_and_audits_a_copy_and_leaves_the_project_alone(transactional_db, project, tmp_path):
    images = factories.add_images(project, 260)
    add_vectors(project, images, width=128)
    factories.add_labels(project, images[:6], [1, 0] * 3)
    projects.change_settings(project=project, error_bound=0.1)

    def state():
        rows = [list(rows.values()) for rows in (Label.objects, Job.objects, project.images, project.snapshots)]
        return rows, sorted(settings.MEDIA_ROOT.rglob("*"))

    before, truth = state(), write_truth(tmp_path / "truth.csv", images[:250])
    call_command(
        "simulate", "mill", "--truth", truth, "--budget=42", "--audits=2", "--json", stdout=(out := StringIO())
    )
    result = json.loads(out.getvalue())

    assert state() == before
    assert not list(settings.DATA_DIR.glob("simulation-*"))
    assert result["images"] == 250
    assert [point["labels"] for point in result["curve"]] == [*range(5, 42, 5), 42]
    assert result["published"][-1]["labels"] == 80
    assert result["curve"][-1]["error"] < 0.02 < result["published"][-1]["error"]
    assert [(audit["passed"], audit["covered"] > 0.9) for audit in result["audits"]] == [(True, True)] * 2
    assert "Published recipe" in "".join(ElementTree.parse(result["plot"]).getroot().itertext())
    assert "The audit at 10.00% passed" in Command().describe(result)


@pytest.mark.parametrize(
    ("name", "budget", "message"),
    [("truth.csv", 0, "at least 1"), ("absent.csv", 5, "No such file"), ("truth.csv", 5, "at least two")],
)
def test_bad_input_is_refused(project, tmp_path, name, budget, message):
    images = factories.add_images(project, 4)
    add_vectors(project, images)
    write_truth(tmp_path / "truth.csv", images[:1])

    with pytest.raises(CommandError, match=message):
        call_command("simulate", "mill", "--truth", tmp_path / name, "--budget", budget)
