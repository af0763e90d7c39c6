from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from labeler.api.base import IdField, Keyed, ProjectView, Serializer
from labeler.api.jobs import JobState
from labeler.api.labelling.queue import LeasedImage
from labeler.api.labelling.tiles import MOST_TILES, MOST_VERDICTS, GridView, NamedClass
from labeler.models import Discovery, Role
from labeler.services.line import drift
from labeler.services.unknowns import cluster_decisions, clusters, unknowns


class ShownCluster(Serializer):
    number = serializers.IntegerField(help_text="It always means these images, whatever later searches find.")
    size = serializers.IntegerField()
    typical = LeasedImage(many=True)
    fringe = LeasedImage(many=True, help_text="Its least typical images.")


class ClusterOutcome(Serializer):
    cluster = serializers.IntegerField()
    action = IdField(help_text="What to name to undo it.")
    label: Any = serializers.CharField(allow_null=True, help_text="The class that the images got. Null for junk.")
    images = serializers.IntegerField()


class DecidedCluster(ClusterOutcome):
    person = serializers.CharField(help_text="Empty for the command line.")


class UnknownsReport(Serializer):
    score = serializers.CharField()
    rule = serializers.CharField(allow_null=True, help_text="How the threshold was set. Null if nothing was scored.")
    method = serializers.CharField()
    scored = serializers.IntegerField(help_text="The embedded images with no label.")
    unfamiliar = serializers.IntegerField()
    clusters = ShownCluster(many=True, help_text="Largest first.")
    stray_count = serializers.IntegerField(help_text="Unfamiliar images in no cluster.")
    strays = LeasedImage(many=True, help_text="The first of them.")
    decided = DecidedCluster(many=True, help_text="The newest decisions that are not undone.")


class ClusterSearch(Serializer):
    method = serializers.ChoiceField(Discovery.Method.values, default=Discovery.Method.LINKAGE.value)


class MembersWanted(Serializer):
    count = serializers.IntegerField(min_value=1, max_value=MOST_TILES, default=100)
    start = serializers.IntegerField(min_value=0, max_value=2**31, default=0)


class ClusterMembers(Serializer):
    results = LeasedImage(many=True)
    next = serializers.CharField(allow_null=True)


class ClusterDecision(Keyed):
    name = serializers.CharField(default=None, help_text="Make it a new class of this name.")
    merge = NamedClass(default=None, help_text="Or give it this known class.")
    junk = serializers.BooleanField(default=False, help_text="Or exclude it.")
    leave_out = serializers.ListField(child=IdField(), default=list, max_length=MOST_VERDICTS)


class NoveltyPeriod(Serializer):
    end = serializers.DateTimeField()
    frames = serializers.IntegerField(help_text=f"The period's newest, up to {drift.SAMPLE}.")
    median = serializers.FloatField()
    high = serializers.FloatField(help_text="The 95th percentile.")
    unfamiliar_share = serializers.FloatField()


class NoveltyRun(Serializer):
    images = serializers.IntegerField(help_text="How many unlabelled images had come by the end of this run.")
    median = serializers.FloatField()
    high = serializers.FloatField()


class DriftReport(Serializer):
    warning = serializers.CharField(help_text="Empty while all is well.")
    live = NoveltyPeriod(many=True)
    imported = NoveltyRun(many=True)


class Unknowns(ProjectView):
    read_role = write_role = Role.REVIEWER

    @extend_schema(responses=UnknownsReport)
    def get(self, request: Request, slug: str) -> Response:
        """The unfamiliar images, in clusters."""
        return Response(UnknownsReport(unknowns.report(self.project)).data)

    @extend_schema(request=ClusterSearch, responses={202: JobState})
    def post(self, request: Request, slug: str) -> Response:
        """Cluster them anew."""
        job = clusters.request_search(project=self.project, **self.body(ClusterSearch))
        return Response(JobState(job).data, status=202)


class OneCluster(GridView):
    @extend_schema(parameters=[MembersWanted], responses=ClusterMembers, operation_id="cluster_members")
    def get(self, request: Request, slug: str, number: int) -> Response:
        """The cluster's undecided images, most typical first."""
        wanted, members = self.query(MembersWanted), clusters.members(clusters.find(self.project, number))
        end = wanted["start"] + wanted["count"]
        following = replace_query_param(request.get_full_path(), "start", end) if end < len(members) else None
        return Response({"results": unknowns.listed(self.project, members[wanted["start"] : end]), "next": following})

    @extend_schema(request=ClusterDecision, responses={201: ClusterOutcome}, operation_id="cluster_decide")
    def post(self, request: Request, slug: str, number: int) -> Response:
        """Name the cluster as a new class, merge it into a known one, or exclude it as junk."""
        given = self.body(ClusterDecision)
        known, exclude = given.pop("merge"), given.pop("junk")
        merge_into = None if known is None else self.find_class(known)
        outcome = cluster_decisions.decide(
            project=self.project, user=self.user, number=number, merge_into=merge_into, exclude=exclude, **given
        )
        return Response(outcome, status=201)


class Drift(ProjectView):
    read_role = Role.REVIEWER

    @extend_schema(responses=DriftReport)
    def get(self, request: Request, slug: str) -> Response:
        """Novelty over time: 0 is typical, and above 1 is unfamiliar."""
        project = self.project
        found = {
            "warning": drift.warning(project),
            "live": drift.periods(project),
            "imported": drift.by_arrival(project),
        }
        return Response(DriftReport(found).data)


urlpatterns = [
    path("projects/<slug:slug>/unknowns/", Unknowns.as_view(), name="api-unknowns"),
    path("projects/<slug:slug>/unknowns/<int:number>/", OneCluster.as_view(), name="api-cluster"),
    path("projects/<slug:slug>/drift/", Drift.as_view(), name="api-drift"),
]
