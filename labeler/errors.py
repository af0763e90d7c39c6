from collections.abc import Iterator
from contextlib import contextmanager

from django.core.exceptions import ValidationError
from django.db.models import Model


class Refusal(Exception):
    """A request that cannot be met, with a message for the person who made it.

    Pages show the message, the API answers 400 with it, commands print it, and a job fails with it.
    """


@contextmanager
def refusing_invalid() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise Refusal(" ".join(error.messages)) from None


def validate(row: Model) -> None:
    with refusing_invalid():
        row.full_clean()
