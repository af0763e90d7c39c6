"""What the label page needs beside its images."""

from dataclasses import asdict

from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from labeler.api.base import ProjectView, Serializer
from labeler.api.labelling.labels import LeasedImage, listed
from labeler.models.people import Role
from labeler.services.audits import audit_queue, audits
from labeler.services.images import sequences
from labeler.services.labelling import queue_status


class QueueCounts(Serializer):
    images = serializers.IntegerField()
    labelled = serializers.IntegerField()
    importing = serializers.BooleanField()
    held_by_others = serializers.IntegerField()
    skipped = serializers.IntegerField(help_text="By you, and still in need of a label.")
    with_reviewer = serializers.IntegerField(help_text="Somebody was unsure of them.")
    audit_waits = serializers.CharField(help_text="Whom a running audit waits for, once it has no draw for you.")


class WithdrawnSkips(Serializer):
    withdrawn = serializers.IntegerField()


class FramesAround(Serializer):
    before = LeasedImage(many=True)
    after = LeasedImage(many=True)


class Queue(ProjectView):
    read_role = Role.ANNOTATOR

    @extend_schema(responses=QueueCounts)
    def get(self, request: Request, slug: str) -> Response:
        """How far labelling has come, and where the images are that you cannot be given."""
        audit = audits.running(self.project)
        audit_waits = audit_queue.waiting_for(audit, self.user) if audit else ""
        return Response({**asdict(queue_status.status(self.project, self.user)), "audit_waits": audit_waits})


class WithdrawSkips(ProjectView):
    write_role = Role.ANNOTATOR

    @extend_schema(request=None, responses=WithdrawnSkips)
    def post(self, request: Request, slug: str) -> Response:
        """Put the images that you skipped back in your queue."""
        return Response({"withdrawn": queue_status.withdraw_skips(project=self.project, user=self.user)})


class Around(ProjectView):
    read_role = Role.ANNOTATOR

    @extend_schema(responses=FramesAround)
    def get(self, request: Request, slug: str, image_id: int) -> Response:
        """The frames just before and after an image in its clip, nearest first."""
        sides = sequences.around(get_object_or_404(self.project.images, pk=image_id))
        before, after = ([listed(self.project, image) for image in side] for side in sides)
        return Response({"before": before, "after": after})


urlpatterns = [
    path("projects/<slug:slug>/queue/", Queue.as_view(), name="api-queue"),
    path("projects/<slug:slug>/skips/withdraw/", WithdrawSkips.as_view(), name="api-withdraw-skips"),
    path("projects/<slug:slug>/images/<int:image_id>/around/", Around.as_view(), name="api-around"),
]
