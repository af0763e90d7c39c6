"""A PATCH that does not undo what somebody else has saved since the caller read the settings."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from django.db.models import Model
from rest_framework import serializers

from labeler.api.base import ProjectView, Serializer
from labeler.services.common import edits


class Edited(Serializer):
    expected = serializers.DictField(
        required=False,
        write_only=True,
        help_text="The settings as you read them. A field that you send unchanged then keeps what others have saved, "
        "and the request is refused if you both changed one.",
    )


def patching(
    view: ProjectView, serializer: type[Edited], row: Callable[[], Model]
) -> AbstractContextManager[dict[str, Any]]:
    """Gives the fields of the request's body to save."""
    given = view.body(serializer, partial=True)
    expected = given.pop("expected", {})
    return edits.merging(view.project, lambda: serializer(row()).data, expected=expected, given=given)
