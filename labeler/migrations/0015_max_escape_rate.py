from collections.abc import Callable, Iterator
from typing import Any

from django.db import migrations

Rows = Iterator[dict[str, Any]]


def renamed(rows: Rows, old: str, new: str) -> Rows:
    return ({new if name == old else name: value for name, value in row.items()} for row in rows)


def without_scores(rows: Rows) -> Rows:
    return ({name: value for name, value in row.items() if name != "scores"} for row in rows)


ARCHIVE: dict[str, Callable[[Callable[[str], Rows]], Rows]] = {
    "operatingpoint": lambda before: renamed(before("operatingpoint"), "bearable", "max_escape_rate"),
    "evaluation": lambda before: renamed(before("evaluation"), "flattered", "leaked"),
    "trainedmodel": lambda before: without_scores(before("trainedmodel")),
}


class Migration(migrations.Migration):
    dependencies = [("labeler", "0014_queue_items")]

    operations = [
        migrations.RenameField("operatingpoint", "bearable", "max_escape_rate"),
        migrations.RenameField("evaluation", "flattered", "leaked"),
        # A copy of what the run's job reported. Every score that is shown comes from the model's stored outputs.
        migrations.RemoveField("trainedmodel", "scores"),
    ]
