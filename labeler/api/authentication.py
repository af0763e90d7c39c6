from django.contrib.auth.models import User
from rest_framework import authentication
from rest_framework.exceptions import AuthenticationFailed

from labeler.services.accounts import tokens


class TokenAuthentication(authentication.TokenAuthentication):
    """`Authorization: Token KEY`, checked against the keys' digests."""

    def authenticate_credentials(self, key: str) -> tuple[User, None]:
        if user := tokens.owner(key):
            return user, None
        raise AuthenticationFailed("This token is unknown or was revoked.")
