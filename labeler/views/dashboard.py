from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path

from labeler.models.people import Role
from labeler.services import counts, jobs
from labeler.views.base import ProjectRequest, project_page


@project_page(Role.ANNOTATOR)
def dashboard(request: ProjectRequest) -> HttpResponse:
    context = {
        "summary": counts.summary(request.project),
        "jobs": jobs.worth_showing(request.project, request.role)[:8],
    }
    return render(request, "dashboard.html", context)


urlpatterns = [path("p/<slug:slug>/", dashboard, name="dashboard")]
