from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path

from labeler import permissions
from labeler.models import Change, Role
from labeler.views.base import ProjectRequest, UserRequest, project_page

LISTED = 100


def _listing(request: UserRequest, changes: QuerySet[Change]) -> HttpResponse:
    page = Paginator(changes.order_by("-pk"), LISTED).get_page(request.GET.get("page"))
    return render(request, "projects/changes.html", {"page": page})


@project_page(Role.ADMIN)
def project_changes(request: ProjectRequest) -> HttpResponse:
    return _listing(request, request.project.changes.all())


def server_changes(request: UserRequest) -> HttpResponse:
    permissions.require_server_admin(request.user)
    return _listing(request, Change.objects.all())


urlpatterns = [
    path("p/<slug:slug>/changes/", project_changes, name="changes"),
    path("changes/", server_changes, name="server-changes"),
]
