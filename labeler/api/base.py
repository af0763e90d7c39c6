"""What the API's views share."""

from typing import Any, cast

from django.contrib.auth.models import User
from django.db.models import QuerySet
from rest_framework import serializers
from rest_framework.pagination import CursorPagination
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from labeler import permissions
from labeler.models.people import Role
from labeler.models.projects import Project


class Serializer(serializers.Serializer[Any]):
    """Describes a request or a reply. It never saves: services do."""


class IdField(serializers.IntegerField):
    def __init__(self, **options: Any) -> None:
        super().__init__(min_value=1, max_value=2**63 - 1, **options)


class Keyed(Serializer):
    key = serializers.CharField(
        max_length=200, default="", trim_whitespace=False, help_text="Any unique text. A repeated key is stored once."
    )


class Paging(CursorPagination):
    ordering: Any = "pk"
    page_size = 100
    page_size_query_param = "count"
    max_page_size = 1000


class View(APIView):
    """For anybody who is logged in."""

    @property
    def user(self) -> User:
        return cast(User, self.request.user)

    def body(self, serializer: type[Serializer], *, partial: bool = False) -> dict[str, Any]:
        return _valid(serializer(data=self.request.data, partial=partial))

    def query(self, serializer: type[Serializer]) -> dict[str, Any]:
        return _valid(serializer(data=self.request.query_params))

    def paged(self, rows: QuerySet[Any], serializer: type[Serializer], *, ordering: Any = "pk") -> Response:
        """One page of rows. Give the view `pagination_class = Paging`, so that the schema says so."""
        paging = Paging()
        paging.ordering = ordering
        page = paging.paginate_queryset(rows, self.request)
        return paging.get_paginated_response(serializer(page, many=True, context={"view": self}).data)


class ProjectView(View):
    """Under /api/projects/SLUG/. It is for admins, unless it names a lesser role."""

    read_role = Role.ADMIN
    write_role = Role.ADMIN
    project: Project
    role: Role

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        need = self.read_role if request.method in SAFE_METHODS else self.write_role
        self.project, self.role = permissions.open_project(self.user, kwargs["slug"], need=need)


class FileView(ProjectView):
    """Answers with a file, whatever the request says that it accepts."""

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        return super().perform_content_negotiation(request, force=True)


def _valid(serializer: Serializer) -> dict[str, Any]:
    serializer.is_valid(raise_exception=True)
    return dict(serializer.validated_data)
