from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path

from labeler.models.people import Role
from labeler.services.labelling import questions, team
from labeler.views.base import ProjectRequest, project_page


@project_page(Role.REVIEWER)
def pace_and_agreement(request: ProjectRequest) -> HttpResponse:
    context = {
        "report": team.report(request.project),
        "waiting": len(questions.waiting(request.project)),
        "pace_labels": team.PACE_LABELS,
    }
    return render(request, "labelling/team.html", context)


urlpatterns = [path("p/<slug:slug>/team/", pace_and_agreement, name="team")]
