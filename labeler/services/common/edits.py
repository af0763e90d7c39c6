"""Saving a form that may have been open while somebody else saved theirs: a three-way merge, field by field."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from django.db import transaction
from django.db.models import Model

from labeler.models import Project
from labeler.services.common import change_log
from station.errors import Refusal

Values = Mapping[str, Any]


class Conflict(Refusal):
    """Two people changed the same fields. `current` has their stored values."""

    def __init__(self, current: Values) -> None:
        told = (f"{name.replace('_', ' ')} is now “{change_log.as_text(value)}”" for name, value in current.items())
        super().__init__(f"Nothing was saved, because somebody changed the same thing first: {'; '.join(told)}.")
        self.current = current


@contextmanager
def merging(
    project: Project, read: Callable[[], Values], *, expected: Values, given: Values
) -> Iterator[dict[str, Any]]:
    """Gives what to save, under the project's lock: the fields of `given` that differ from what the person saw.

    `expected` is what they saw, and `read` gives what is stored. A field that is not in `expected` is saved as given.
    """
    with transaction.atomic():
        project.lock()
        project.refresh_from_db()
        stored, seen = read(), normalised(expected)
        edited = {name: value for name, value in normalised(given).items() if name not in seen or value != seen[name]}
        clashes = {
            name: stored[name]
            for name, value in normalised(stored).items()
            if name in edited and name in seen and value not in (seen[name], edited[name])
        }
        if clashes:
            raise Conflict(clashes)
        yield {name: given[name] for name in edited}


def columns(row: Model, names: Iterable[str]) -> dict[str, Any]:
    return {name: getattr(row, name) for name in names}


def normalised(values: Values) -> dict[str, Any]:
    """As JSON, and without the changes to white space that a browser makes in an untouched text."""
    return {name: _normalised(value) for name, value in values.items()}


def _normalised(value: Any) -> Any:
    if isinstance(value, str):
        return "\n".join(value.strip().splitlines())
    return value.pk if isinstance(value, Model) else value
