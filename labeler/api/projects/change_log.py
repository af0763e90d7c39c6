from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from labeler import permissions
from labeler.api.base import IdField, ProjectView, Serializer, View
from labeler.models import Change


class LoggedChange(Serializer):
    id = IdField()
    created = serializers.DateTimeField()
    project = serializers.CharField(source="slug", help_text="Empty for the server as a whole.")
    who = serializers.CharField(help_text="Empty for the command line.")
    what = serializers.CharField()
    before = serializers.CharField()
    after = serializers.CharField()


class ProjectChanges(ProjectView):
    @extend_schema(responses=LoggedChange(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """Who changed roles, settings and released models, newest first."""
        return self.paged(self.project.changes.all(), LoggedChange, ordering="-pk")


class ServerChanges(View):
    @extend_schema(operation_id="server_changes_list", responses=LoggedChange(many=True))
    def get(self, request: Request) -> Response:
        """The changes of every project, deleted ones too. For the server's administrator."""
        permissions.require_server_admin(self.user)
        return self.paged(Change.objects.all(), LoggedChange, ordering="-pk")


urlpatterns = [
    path("projects/<slug:slug>/changes/", ProjectChanges.as_view(), name="api-changes"),
    path("changes/", ServerChanges.as_view(), name="api-server-changes"),
]
