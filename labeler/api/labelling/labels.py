from datetime import timedelta
from typing import Any

from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from labeler import permissions
from labeler.api.base import IdField, Keyed, Serializer
from labeler.api.decisions import DecisionView, QuickView, Sender, SenderView
from labeler.models.images import Image
from labeler.models.people import Role
from labeler.models.projects import ImageClass, Project
from labeler.services.common import pictures
from labeler.services.labelling import actions, labels, queue, tags
from labeler.services.projects import classes
from station.errors import Refusal

MOST_IMAGES = 1000
LEASE_SECONDS = int(queue.LEASE_TIME.total_seconds())


class Wanted(Serializer):
    count = serializers.IntegerField(min_value=1, max_value=MOST_IMAGES, default=10)
    resume = serializers.BooleanField(default=False, help_text="Begin with the images that you already hold.")


class LeasedImage(Serializer):
    id = IdField()
    path = serializers.CharField(help_text="It often names the class, so do not show it to somebody who labels.")
    url = serializers.CharField()


class LeasedImages(Serializer):
    results = LeasedImage(many=True)


class Holding(Sender):
    holding = serializers.ListField(child=IdField(), max_length=5 * MOST_IMAGES, help_text="The images that you have.")
    seconds = serializers.IntegerField(
        min_value=0, max_value=LEASE_SECONDS, default=LEASE_SECONDS, help_text="How long to keep them. 0 frees them."
    )
    count = serializers.IntegerField(min_value=0, max_value=MOST_IMAGES, default=0, help_text="How many more.")


class TaggedImage(LeasedImage):
    tags = serializers.ListField(child=serializers.CharField(), help_text="Those that you gave it.")


class Renewal(Serializer):
    results = TaggedImage(many=True)
    lost = serializers.ListField(child=IdField(), help_text="Those that are no longer yours to label.")


class ClassChoice(Keyed):
    image = IdField()
    label: Any = serializers.CharField(required=False, help_text="The name of a class.")
    class_id = IdField(required=False, help_text="In place of `label`. It outlasts any rename or merge.")


class GivenLabel(ClassChoice):
    replace = serializers.BooleanField(
        default=True, help_text="For reviewers. If false, another person's label stays, with yours as a second opinion."
    )

    def validate(self, given: dict[str, Any]) -> dict[str, Any]:
        if "label" not in given and "class_id" not in given:
            raise serializers.ValidationError({"label": "This field is required."})
        return given


class GivenSkip(Keyed):
    image = IdField()
    unsure = serializers.BooleanField(default=False, help_text="Send it to a reviewer.")
    note = serializers.CharField(max_length=2000, allow_blank=True, default="")


class StoredAction(Serializer):
    action = IdField(help_text="What to name to undo it.")


class Undone(Serializer):
    action = IdField(required=False)
    key = serializers.CharField(required=False, trim_whitespace=False, help_text="The key that you sent it with.")


def listed(project: Project, image: Image) -> dict[str, Any]:
    return {"id": image.pk, "path": image.path, "url": pictures.url(project, image.pk)}


def chosen_class(project: Project, given: dict[str, Any]) -> ImageClass:
    """The class that a ClassChoice names."""
    if "label" in given and "class_id" in given:
        raise Refusal("Give either `label` or `class_id`.")
    return classes.find(project, given["label"]) if "label" in given else classes.with_id(project, given["class_id"])


class Next(QuickView):
    write_role = Role.ANNOTATOR

    @extend_schema(request=Wanted, responses=LeasedImages)
    def post(self, request: Request, slug: str) -> Response:
        """The next images to label, leased to you."""
        images = queue.next_images(project=self.project, user=self.user, **self.body(Wanted))
        return Response({"results": [listed(self.project, image) for image in images]})


class Leases(SenderView):
    @extend_schema(request=Holding, responses=Renewal)
    def post(self, request: Request, slug: str) -> Response:
        """Keep the images that you have, and get more: first any that you hold and did not name, then new ones."""
        given = self.body(Holding)
        holder: dict[str, Any] = {"project": self.project, "user": self.user}
        queue.renew(image_ids=given["holding"], lasting=timedelta(seconds=given["seconds"]), **holder)
        images = queue.next_images(count=given["count"], resume=True, holding=given["holding"], **holder)
        own_tags = tags.given_by(self.user, [image.pk for image in images])
        results = [{**listed(self.project, image), "tags": own_tags[image.pk]} for image in images]
        lost = set(given["holding"]) - {image.pk for image in queue.held(**holder)}
        return Response({"results": results, "lost": sorted(lost)})


class Labels(DecisionView):
    write_role = Role.ANNOTATOR

    @extend_schema(request=GivenLabel, responses={201: StoredAction})
    def post(self, request: Request, slug: str) -> Response:
        """Label one image."""
        given = self.body(GivenLabel)
        action = labels.label_image(
            project=self.project,
            user=self.user,
            role=self.role if given["replace"] else Role.ANNOTATOR,
            image_id=given["image"],
            image_class=chosen_class(self.project, given),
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
    path("projects/<slug:slug>/leases/", Leases.as_view(), name="api-leases"),
    path("projects/<slug:slug>/labels/", Labels.as_view(), name="api-labels"),
    path("projects/<slug:slug>/skips/", Skips.as_view(), name="api-skips"),
    path("projects/<slug:slug>/undo/", Undo.as_view(), name="api-undo"),
]
