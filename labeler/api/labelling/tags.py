from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from labeler.api.base import IdField, Keyed, Serializer
from labeler.api.decisions import DecisionView
from labeler.api.labelling.tiles import SelectionOutcome, stored
from labeler.models import Role
from labeler.services.labelling import selections, tags


class GivenTag(Keyed):
    images = serializers.ListField(child=IdField(), min_length=1, max_length=selections.MOST_IMAGES)
    tag = serializers.CharField(max_length=tags.LONGEST_NAME)
    remove = serializers.BooleanField(default=False, help_text="Take it off. An annotator can remove only their own.")


class TagNames(Serializer):
    results = serializers.ListField(child=serializers.CharField())


class Tags(DecisionView):
    read_role = write_role = Role.ANNOTATOR

    @extend_schema(responses=TagNames)
    def get(self, request: Request, slug: str) -> Response:
        """The names of the project's tags."""
        return Response({"results": tags.names(self.project)})

    @extend_schema(request=GivenTag, responses={201: SelectionOutcome})
    def post(self, request: Request, slug: str) -> Response:
        """Put a tag on images, or take it off. A new name makes a new tag. `left_alone` has those unchanged."""
        given = self.body(GivenTag)
        which: dict[str, Any] = {"image_ids": given["images"], "name": given["tag"], "key": given["key"]}
        if given["remove"]:
            own_only = self.role < Role.REVIEWER
            action = tags.untag_images(project=self.project, user=self.user, own_only=own_only, **which)
        else:
            action = tags.tag_images(project=self.project, user=self.user, **which)
        return stored(tags.outcome(action, sorted(set(given["images"]))))


urlpatterns = [path("projects/<slug:slug>/tags/", Tags.as_view(), name="api-tags")]
