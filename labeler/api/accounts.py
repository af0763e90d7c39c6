from typing import Any

from django.http import Http404
from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from labeler.api.base import IdField, ProjectView, Serializer, View
from labeler.models import Role
from labeler.services.accounts import invitations, password_resets, people, tokens


class RoleField(serializers.ChoiceField):
    def __init__(self, **options: Any) -> None:
        super().__init__(Role.labels, **options)

    def to_internal_value(self, data: Any) -> Any:
        return Role[super().to_internal_value(data).upper()]

    def to_representation(self, value: Any) -> str:
        return str(Role(value).label)


class GivenRole(Serializer):
    role = RoleField()


class Member(GivenRole):
    username = serializers.CharField(source="user.username")


class OpenInvitation(GivenRole):
    id = IdField()
    expires = serializers.DateTimeField()


class Link(Serializer):
    url = serializers.URLField()


class TokenName(Serializer):
    name = serializers.CharField(max_length=100)


class ListedToken(TokenName):
    id = IdField()
    created = serializers.DateTimeField()


class NewToken(ListedToken):
    key = serializers.CharField(help_text="Shown only this once.")


class Members(ProjectView):
    @extend_schema(responses=Member(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """The project's people."""
        return self.paged(self.project.memberships.select_related("user"), Member)


class OneMember(ProjectView):
    def _set_role(self, username: str, role: Role | None) -> Response:
        membership = get_object_or_404(self.project.memberships, user__username=username)
        people.set_role(project=self.project, user=membership.user, role=role)
        return Response(status=204)

    @extend_schema(request=GivenRole, responses={204: None})
    def put(self, request: Request, slug: str, username: str) -> Response:
        """Change a member's role."""
        return self._set_role(username, self.body(GivenRole)["role"])

    @extend_schema(responses={204: None})
    def delete(self, request: Request, slug: str, username: str) -> Response:
        """Remove a member. Their labels stay."""
        return self._set_role(username, None)


class PasswordReset(ProjectView):
    @extend_schema(request=None, responses={201: Link})
    def post(self, request: Request, slug: str, username: str) -> Response:
        """Make a link with which a member sets a new password. It works once, for a day."""
        user = get_object_or_404(self.project.memberships, user__username=username).user
        link = password_resets.issue(user=user, issued_by=self.user)
        return Response({"url": request.build_absolute_uri(link)}, status=201)


class Invitations(ProjectView):
    @extend_schema(responses=OpenInvitation(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """The links that nobody has used yet."""
        return self.paged(invitations.unused().filter(project=self.project), OpenInvitation)

    @extend_schema(request=GivenRole, responses={201: Link})
    def post(self, request: Request, slug: str) -> Response:
        """Make a link that lets one person join."""
        link = invitations.invite(project=self.project, role=self.body(GivenRole)["role"], invited_by=self.user)
        return Response({"url": request.build_absolute_uri(link)}, status=201)


class OneInvitation(ProjectView):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, slug: str, invitation_id: int) -> Response:
        """Withdraw a link."""
        invitations.withdraw(project=self.project, invitation_id=invitation_id)
        return Response(status=204)


class Tokens(View):
    @extend_schema(responses=ListedToken(many=True))
    def get(self, request: Request) -> Response:
        """Your API tokens."""
        return self.paged(self.user.tokens.all(), ListedToken)

    @extend_schema(request=TokenName, responses={201: NewToken})
    def post(self, request: Request) -> Response:
        """Make a token."""
        token, key = tokens.create(user=self.user, **self.body(TokenName))
        return Response({**ListedToken(token).data, "key": key}, status=201)


class OneToken(View):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, token_id: int) -> Response:
        """Revoke one of your tokens."""
        if not tokens.revoke(user=self.user, token_id=token_id):
            raise Http404("You have no such token.")
        return Response(status=204)


urlpatterns = [
    path("projects/<slug:slug>/members/", Members.as_view(), name="api-members"),
    path("projects/<slug:slug>/members/<str:username>/", OneMember.as_view(), name="api-member"),
    path("projects/<slug:slug>/members/<str:username>/reset/", PasswordReset.as_view(), name="api-reset-link"),
    path("projects/<slug:slug>/invitations/", Invitations.as_view(), name="api-invitations"),
    path("projects/<slug:slug>/invitations/<int:invitation_id>/", OneInvitation.as_view(), name="api-invitation"),
    path("tokens/", Tokens.as_view(), name="api-tokens"),
    path("tokens/<int:token_id>/", OneToken.as_view(), name="api-token"),
]
