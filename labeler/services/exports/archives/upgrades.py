"""An older archive's rows, brought to today's tables as the migrations bring a database's.

A new table or a new column needs nothing. A migration that does more has a module-level `ARCHIVE`, which maps each
table that it changes to a function. Given the tables as they were, that function yields the table's rows as they
become, in the order of their ids. A table that is dropped maps to None. A row is a dict of JSON values, by field name.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial, reduce
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

from labeler import migrations

Rows = Iterator[dict[str, Any]]
Tables = Callable[[str], Rows]  # By a table's name.
Step = Mapping[str, Callable[[Tables], Rows] | None]

UNNAMED = 7  # The migration of an archive whose manifest names none.
MODULES = {int(each.name[:4]): f"{migrations.__name__}.{each.name}" for each in iter_modules(migrations.__path__)}
LATEST = max(MODULES)


class Upgrade:
    def __init__(self, stored: Tables, *, migration: int) -> None:
        later = (import_module(MODULES[number]) for number in sorted(MODULES) if number > migration)
        steps: list[Step] = [module.ARCHIVE for module in later if hasattr(module, "ARCHIVE")]
        self.tables = {name for step in steps for name in step}
        self.rows: Tables = reduce(lambda before, step: partial(_after, step, before), steps, stored)


def _after(step: Step, before: Tables, table: str) -> Rows:
    if table not in step:
        return before(table)
    return change(before) if (change := step[table]) else iter(())
