"""Django's validation errors, as refusals."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.core.exceptions import ValidationError
from django.db.models import Model

from station.errors import Refusal


@contextmanager
def refusing_invalid() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise Refusal(" ".join(error.messages)) from None


def validate(row: Model) -> None:
    with refusing_invalid():
        row.full_clean()
