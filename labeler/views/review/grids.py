"""What the screens with a tile grid share."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import render

from labeler.services.common import pictures
from labeler.services.labelling import tiles
from labeler.views.base import ProjectRequest

LISTED_GROUPS = 300


def grid_page(request: ProjectRequest, template: str, **context: Any) -> HttpResponse:
    project = request.project
    setup = {
        "classes": [tiles.class_summary(image_class) for image_class in project.classes],
        "region": project.region,
        "hasMaps": project.defect_maps.exists(),
        # The same address for any image, once its id replaces the 0.
        "picture": pictures.url(project, 0),
        "cropped": pictures.url(project, 0, crop=True),
    }
    groups = project.groups.order_by("name").values_list("name", flat=True)[:LISTED_GROUPS]
    return render(request, template, {"setup": setup, "groups": groups, **context})
