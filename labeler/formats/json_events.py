"""Whole values out of ijson's stream of events, one at a time."""

from collections.abc import Iterator
from typing import Any

from station.errors import Refusal

DEEPEST = 50

Event = tuple[str, Any]


def value_of(first: Event, events: Iterator[Event], depth: int = 0) -> Any:
    if depth > DEEPEST:
        raise Refusal(f"The JSON is nested more than {DEEPEST} deep, which no label file is.")
    if first[0] == "start_map":
        return {key: value_of(start, events, depth + 1) for key, start in keyed(events)}
    return list(members(events, depth + 1)) if first[0] == "start_array" else first[1]


def members(events: Iterator[Event], depth: int = 0) -> Iterator[Any]:
    """The values of the list that has just begun."""
    while (event := next(events))[0] != "end_array":
        yield value_of(event, events, depth)


def keyed(events: Iterator[Event]) -> Iterator[tuple[str, Event]]:
    """Each key of the map that has just begun, with its value's first event. The caller reads the rest."""
    while (event := next(events))[0] != "end_map":
        yield event[1], next(events)
