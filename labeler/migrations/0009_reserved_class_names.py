import re
import unicodedata
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.migrations.state import StateApps

RESERVED = ("unsure", "unfamiliar", "unreadable", "fault")


def squeezed(name: str) -> str:
    return re.sub(r"[\s_-]", "", unicodedata.normalize("NFKC", name).casefold())


def renamed(classes: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """One project's classes. Each that a line could take for a verdict has `_class` added, and keeps its former name."""
    taken = {squeezed(name) for row in classes for name in (row["name"], *row["former_names"])}
    for row in classes:
        if row["merged_into"] is None and (name := squeezed(row["name"])) in RESERVED:
            while squeezed(name) in taken:
                name += "_class"
            taken.add(squeezed(name))
            row = row | {"name": name, "former_names": [*row["former_names"], row["name"]]}
        yield row


def rename(apps: StateApps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    classes, log = (apps.get_model("labeler", name).objects for name in ("ImageClass", "Change"))
    rows = classes.order_by("project", "pk").values("id", "project", "project__slug", "name", "former_names", "merged_into")
    for project_id, group in groupby(rows, lambda row: row["project"]):
        for old, new in zip(before := list(group), renamed(before), strict=True):
            if old != new:
                classes.filter(pk=old["id"]).update(name=new["name"], former_names=new["former_names"])
                change = {"what": "Class renamed by an upgrade", "before": old["name"], "after": new["name"]}
                log.create(project_id=project_id, slug=old["project__slug"], **change)


ARCHIVE = {"imageclass": lambda before: renamed(list(before("imageclass")))}


class Migration(migrations.Migration):
    dependencies = [("labeler", "0008_repeated_labels")]

    operations = [migrations.RunPython(rename, migrations.RunPython.noop)]
