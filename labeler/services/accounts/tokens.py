"""API keys. A key is shown once; the database keeps only its digest."""

import hashlib
import secrets

from django.contrib.auth.models import User

from labeler.db import sql
from labeler.models import Token


def digest(secret: str) -> str:
    # The secrets are long and random, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode()).hexdigest()


def create(*, user: User, name: str) -> tuple[Token, str]:
    key = secrets.token_hex(20)
    return user.tokens.create(name=name, digest=digest(key)), key


def revoke(*, user: User, token_id: int) -> bool:
    deleted, _ = user.tokens.filter(pk=token_id).delete()
    return bool(deleted)


def owner(key: str) -> User | None:
    users = sql.select(User, "is_active AND id = (SELECT user_id FROM labeler_token WHERE digest = %s)", [digest(key)])
    return users[0] if users else None
