"""The label page, and the reviewer's page that is built like it."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path

from labeler.models.people import Role
from labeler.models.projects import Project
from labeler.services.labelling import examples, tags, tiles
from labeler.views.base import ProjectRequest, project_page


@project_page(Role.ANNOTATOR)
def label(request: ProjectRequest) -> HttpResponse:
    return render(request, "labelling/label.html", {**_desk(request.project), "tag_names": tags.names(request.project)})


@project_page(Role.REVIEWER)
def questions(request: ProjectRequest) -> HttpResponse:
    return render(request, "labelling/questions.html", _desk(request.project))


def _desk(project: Project) -> dict[str, Any]:
    return {
        "classes": [tiles.class_summary(image_class) for image_class in project.classes],
        "examples": examples.shown(project),
    }


urlpatterns = [
    path("p/<slug:slug>/label/", label, name="label"),
    path("p/<slug:slug>/questions/", questions, name="questions"),
]
