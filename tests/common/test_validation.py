import math

import pytest
from django.core.management import CommandError, call_command

from labeler.models import DefectSetup
from labeler.services.projects import projects
from station.errors import Refusal
from tests.support.factories import add_images, add_labels, client_for


@pytest.mark.parametrize("setting", ["error_bound", "second_opinion_share"])
def test_nan_is_refused_for_a_setting_of_a_project(project, setting):
    with pytest.raises(Refusal, match="must be a number"):
        projects.change_settings(project=project, **{setting: math.nan})
    project.refresh_from_db()
    assert math.isfinite(getattr(project, setting))


def test_nan_is_refused_for_the_storage_of_patches(project, admin):
    add_labels(project, add_images(project, 6))
    with pytest.raises(CommandError, match="“Storage, in GB” must be a number"):
        call_command("defects", "mill", "--storage-gb", "nan")
    assert client_for(admin).post("/api/projects/mill/defects/", {"storage_gb": "nan"}).status_code == 400
    assert not DefectSetup.objects.exists()
