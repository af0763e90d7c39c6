"""Several decisions in one request, in order. A page's outbox sends them this way."""

from typing import Any

from django.urls import Resolver404, path, resolve
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.exceptions import NotAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response

from labeler import permissions
from labeler.api import errors
from labeler.api.base import IdField, ProjectView, Serializer
from labeler.errors import Refusal
from labeler.models.people import Role

MOST_DECISIONS = 500


class DecisionView(ProjectView):
    """A POST that may also come within a batch. It reads its input by `self.body`, and is safe to send twice."""

    carried: dict[str, Any] | None = None

    def body(self, serializer: type[Serializer], *, partial: bool = False) -> dict[str, Any]:
        if self.carried is None:
            return super().body(serializer, partial=partial)
        given = serializer(data=self.carried, partial=partial)
        given.is_valid(raise_exception=True)
        return dict(given.validated_data)


class CarriedDecision(Serializer):
    path = serializers.CharField(help_text="Below the project's address, such as `labels/` or `undo/`.")
    body = serializers.DictField(help_text="What you would post there.")


class DecisionBatch(Serializer):
    user = IdField(required=False, help_text="Who made them. If that is not you, none is stored.")
    decisions: Any = serializers.ListField(child=CarriedDecision(), max_length=MOST_DECISIONS)


class DecisionOutcome(Serializer):
    status = serializers.IntegerField()
    reply = serializers.DictField()


class DecisionOutcomes(Serializer):
    results = DecisionOutcome(many=True)


class Decisions(ProjectView):
    write_role = Role.ANNOTATOR

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        # Before the project is opened: the next person at a shared tablet may not be in it.
        sender = request.data.get("user") if isinstance(request.data, dict) else None
        if sender is not None and str(sender) != str(request.user.pk):
            raise NotAuthenticated("These decisions are another person's. They must log in again.")
        super().initial(request, *args, **kwargs)

    @extend_schema(request=DecisionBatch, responses=DecisionOutcomes)
    def post(self, request: Request, slug: str) -> Response:
        """Store decisions in order. Each gets the answer that it would get alone, and a refused one stops no other."""
        replies = [self._answer(decision) for decision in self.body(DecisionBatch)["decisions"]]
        return Response({"results": [{"status": reply.status_code, "reply": reply.data or {}} for reply in replies]})

    def _answer(self, decision: dict[str, Any]) -> Response:
        try:
            view = self._view_at(decision["path"])
            permissions.require(self.role, view.write_role)
            view.project, view.role, view.carried = self.project, self.role, decision["body"]
            reply: Response = view.post(self.request, **view.kwargs)
        except Exception as error:
            if refusal := errors.handle(error, {}):
                return refusal
            raise
        return reply

    def _view_at(self, below: str) -> Any:
        try:
            match = resolve(f"/api/projects/{self.project.slug}/{below}")
            view_class = getattr(match.func, "cls", object)
        except Resolver404:
            view_class = object
        if not issubclass(view_class, DecisionView):
            raise Refusal(f"No decision can be posted to “{below[:100]}”.")
        return view_class(request=self.request, kwargs=match.kwargs)


urlpatterns = [path("projects/<slug:slug>/decisions/", Decisions.as_view(), name="api-decisions")]
