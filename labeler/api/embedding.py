from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from labeler.api.base import IdField, ProjectView, Serializer
from labeler.services.embedding import encodings


class EncodingChoice(Serializer):
    region = serializers.ListField(
        child=serializers.FloatField(),
        allow_null=True,
        required=False,
        help_text="Left, top, right, bottom, as fractions; null for the whole frame. By default, the project's.",
    )
    backbone = serializers.CharField(required=False, help_text="A DINOv2 name or folder. By default, the project's.")


class EncodingState(Serializer):
    id = IdField(source="encoding.pk")
    region = serializers.ListField(source="encoding.region", child=serializers.FloatField(), allow_null=True)
    backbone = serializers.CharField(source="encoding.backbone")
    wanted = serializers.BooleanField(help_text="It has the project's region and backbone.")
    active = serializers.BooleanField(source="encoding.active", help_text="Suggestions are made from it.")
    embedded = serializers.IntegerField()
    held_out_error = serializers.FloatField(source="encoding.held_out_error", allow_null=True)
    compared_labels = serializers.IntegerField(source="encoding.compared_labels")
    problem = serializers.CharField(source="encoding.problem")


class EncodingView(ProjectView):
    pagination_class = None

    def choice(self) -> dict[str, Any]:
        choice: dict[str, Any] = {"region": self.project.region, "backbone": self.project.backbone}
        choice |= self.body(EncodingChoice)
        encodings.check_may_name(choice["backbone"], user=self.user, project=self.project)
        return choice

    def listing(self, status: int) -> Response:
        return Response(EncodingState(encodings.overview(self.project), many=True).data, status=status)


class Encodings(EncodingView):
    @extend_schema(responses=EncodingState(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """The regions and backbones that have been used or tried, with their held-out errors."""
        return self.listing(200)

    @extend_schema(request=EncodingChoice, responses={202: EncodingState(many=True)})
    def post(self, request: Request, slug: str) -> Response:
        """Use this region and backbone. Suggestions come from the old vectors until the new ones have caught up."""
        encodings.change(project=self.project, **self.choice())
        return self.listing(202)


class TryEncoding(EncodingView):
    @extend_schema(request=EncodingChoice, responses={202: EncodingState(many=True)})
    def post(self, request: Request, slug: str) -> Response:
        """Measure this region and backbone beside the others, on the labelled images alone. Nothing is changed."""
        encodings.try_out(project=self.project, **self.choice())
        return self.listing(202)


urlpatterns = [
    path("projects/<slug:slug>/encodings/", Encodings.as_view(), name="api-encodings"),
    path("projects/<slug:slug>/encodings/try/", TryEncoding.as_view(), name="api-try-encoding"),
]
