from django.http import Http404
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from labeler.api.base import IdField, ProjectView, Serializer
from labeler.api.jobs import JobState
from labeler.models import Role
from labeler.services.review import maps


class MapPoints(Serializer):
    drawn = serializers.DateTimeField()
    outdated = serializers.BooleanField(help_text="Images have been embedded since.")
    ids = serializers.ListField(child=IdField())
    x = serializers.ListField(child=serializers.IntegerField(), help_text=f"From 0 to {maps.SIDE}, as is `y`.")
    y = serializers.ListField(child=serializers.IntegerField())
    classes = serializers.ListField(
        child=serializers.IntegerField(), help_text="The id of the label's class, or else the suggestion's, or else 0."
    )
    labelled = serializers.ListField(child=serializers.IntegerField(), help_text="1 where the class is a label's.")


class ProjectMap(ProjectView):
    read_role = write_role = Role.REVIEWER

    @extend_schema(responses=MapPoints)
    def get(self, request: Request, slug: str) -> Response:
        """The map, as columns with a row for each image."""
        drawn = maps.current(self.project)
        if drawn is None:
            raise Http404("No map has been drawn yet. POST here to draw one.")
        state = {"drawn": drawn.drawn, "outdated": maps.is_outdated(self.project, drawn)}
        return Response(state | maps.points(self.project, drawn))

    @extend_schema(request=None, responses={202: JobState})
    def post(self, request: Request, slug: str) -> Response:
        """Draw the map from the images that are embedded now."""
        return Response(JobState(maps.request_drawing(project=self.project)).data, status=202)


urlpatterns = [path("projects/<slug:slug>/map/", ProjectMap.as_view(), name="api-map")]
