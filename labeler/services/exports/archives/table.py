"""How one table is stored in an archive. Most of it is read from the model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from django.apps import apps
from django.contrib.auth.models import User
from django.db.models import Field, Model, QuerySet

from labeler.models import Project

FORMAT = 1
MANIFEST = "plumbline-archive.json"
LARGEST_FILE = 2**31 - 1  # Of a stored file, which is held in memory on its way. No ONNX file can be larger.


@dataclass(frozen=True)
class Table:
    """Foreign keys need no mention. Every other column that holds an id, JSON, bytes or a file's name does."""

    name: str  # The model's, in lower case.
    plain: Sequence[str] = ()  # JSON or bytes with no id in them.
    id_lists: Mapping[str, str] = field(default_factory=dict)  # `column` or `column.key` -> the table of its ids.
    watermarks: Mapping[str, str] = field(default_factory=dict)  # Means "rows up to this id" -> their table.
    packed: Mapping[str, np.dtype[Any]] = field(default_factory=dict)  # Image ids, or `image` and `image_class`.
    files: Mapping[str, str] = field(default_factory=dict)  # The name of a stored file -> its suffix.
    folders: Mapping[str, Sequence[str]] = field(default_factory=dict)  # The name of a stored folder -> its files.
    omitted: Sequence[str] = ()  # Worked out again on arrival.
    maxima: Mapping[str, int] = field(default_factory=dict)  # Of columns that decide how much memory is used.
    check: Callable[[dict[str, Any]], None] | None = None  # Raises ValueError for a bad row, once its ids are new.
    rows_at_once: int = 500  # Held in memory together.

    @property
    def model(self) -> type[Model]:
        return apps.get_model("labeler", self.name)

    @property
    def member(self) -> str:
        return f"tables/{self.name}.jsonl"

    @cached_property
    def fields(self) -> "list[Field[Any, Any]]":
        """The primary key first."""
        kept = [column for column in self.model._meta.concrete_fields if column.name not in self.omitted]
        return sorted(kept, key=lambda column: not column.primary_key)

    @cached_property
    def references(self) -> dict[str, str]:
        """Each foreign key's table."""
        return {column.name: target.__name__.lower() for column in self.fields if (target := _target(column))}

    @cached_property
    def user_columns(self) -> list[str]:
        return [column.name for column in self.fields if _target(column) is User]

    def rows_of(self, project: Project) -> QuerySet[Any]:
        return self.model._default_manager.filter(**{_lookup_to_project(self.model): project.pk}).order_by("pk")

    def stored_files(self, row: Mapping[str, Any], pk: int) -> list[tuple[str, str]]:
        """For each of a row's files, its name in the storage and in the archive."""
        folder = f"files/{self.name}/{pk}"
        found = [(row[name], f"{folder}/{name}{suffix}") for name, suffix in self.files.items() if row[name]]
        for name, inside in self.folders.items():
            found += [(f"{row[name]}/{file}", f"{folder}/{name}/{file}") for file in inside if row[name]]
        return found


def image_member(sha256: str) -> str:
    return f"images/{sha256}"


def _target(column: "Field[Any, Any]") -> type[Model] | None:
    return column.related_model if isinstance(column.related_model, type) else None


def _lookup_to_project(model: type[Model]) -> str:
    """The shortest lookup, through keys that cannot be null."""
    routes = [(model, "")]
    for step, lookup in routes:
        if step is Project:
            return lookup.removesuffix("__") or "pk"
        required = [column for column in step._meta.concrete_fields if not column.null]
        routes += [(target, f"{lookup}{column.name}__") for column in required if (target := _target(column))]
    raise LookupError(f"{model.__name__} belongs to no project.")
