from typing import Any

from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from labeler import permissions
from labeler.api.base import IdField, Keyed, ProjectView, Serializer
from labeler.api.decisions import DecisionView
from labeler.errors import Refusal
from labeler.models.people import Role
from labeler.services import actions, classes, labels, pictures, queue


class Wanted(Serializer):
    count = serializers.IntegerField(min_value=1, max_value=1000, default=10)
    resume = serializers.BooleanField(default=False, help_text="Begin with the images that you already hold.")


class LeasedImage(Serializer):
    id = IdField()
    path = serializers.CharField()
    url = serializers.CharField()


class LeasedImages(Serializer):
    results = LeasedImage(many=True)


class GivenLabel(Keyed):
    image = IdField()
    label: Any = serializers.CharField(help_text="The name of a class.")


class GivenSkip(Keyed):
    image = IdField()
    unsure = serializers.BooleanField(default=False, help_text="Send it to a reviewer.")
    note = serializers.CharField(max_length=2000, allow_blank=True, default="")


class StoredAction(Serializer):
    action = IdField(help_text="What to name to undo it.")


class Undone(Serializer):
    action = IdField(required=False)
    key = serializers.CharField(required=False, trim_whitespace=False, help_text="The key that you sent it with.")


class Next(ProjectView):
    write_role = Role.ANNOTATOR

    @extend_schema(request=Wanted, responses=LeasedImages)
    def post(self, request: Request, slug: str) -> Response:
        """The next images to label, leased to you."""
        images = queue.next_images(project=self.project, user=self.user, **self.body(Wanted))
        results = [
            {"id": image.pk, "path": image.path, "url": pictures.url(self.project, image.pk)} for image in images
        ]
        return Response({"results": results})


class Labels(DecisionView):
    write_role = Role.ANNOTATOR

    @extend_schema(request=GivenLabel, responses={201: StoredAction})
    def post(self, request: Request, slug: str) -> Response:
        """Label one image."""
        given = self.body(GivenLabel)
        action = labels.label_image(
            project=self.project,
            user=self.user,
            role=self.role,
            image_id=given["image"],
            image_class=classes.find(self.project, given["label"]),
            key=given["key"],
        )
        return Response({"action": action.pk}, status=201)


class Skips(DecisionView):
    write_role = Role.ANNOTATOR

    @extend_schema(request=GivenSkip, responses={201: StoredAction})
    def post(self, request: Request, slug: str) -> Response:
        """Leave an image to others."""
        given = self.body(GivenSkip)
        action = labels.skip_image(project=self.project, user=self.user, image_id=given.pop("image"), **given)
        return Response({"action": action.pk}, status=201)


class Undo(DecisionView):
    write_role = Role.ANNOTATOR

    @extend_schema(request=Undone, responses=StoredAction)
    def post(self, request: Request, slug: str) -> Response:
        """Undo one of your actions. An admin may undo anybody's."""
        named = self.body(Undone)
        if len(named) != 1:
            raise Refusal("Give either `action` or `key`.")
        which = {"pk": named["action"]} if "action" in named else {"key": named["key"], "user": self.user}
        action = get_object_or_404(self.project.actions, **which)
        if action.user_id != self.user.pk:
            permissions.require(self.role, Role.ADMIN)
        actions.undo(action=action)
        return Response({"action": action.pk})


urlpatterns = [
    path("projects/<slug:slug>/next/", Next.as_view(), name="api-next"),
    path("projects/<slug:slug>/labels/", Labels.as_view(), name="api-labels"),
    path("projects/<slug:slug>/skips/", Skips.as_view(), name="api-skips"),
    path("projects/<slug:slug>/undo/", Undo.as_view(), name="api-undo"),
]
