"""The request or job that the code is running for, so that logs can name it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from django.http import HttpRequest


class Work(NamedTuple):
    kind: str  # `request` or `job`.
    id: str
    request: HttpRequest | None


current: ContextVar[Work | None] = ContextVar("work", default=None)


@contextmanager
def working_on(kind: str, id: object, request: HttpRequest | None = None) -> Iterator[None]:
    before = current.set(Work(kind, str(id), request))
    try:
        yield
    finally:
        current.reset(before)


class WorkFilter(logging.Filter):
    def filter(self, record: logging.LogRecord) -> bool:
        work = current.get()
        record.work = f" [{work.kind} {work.id}]" if work else ""
        return True
