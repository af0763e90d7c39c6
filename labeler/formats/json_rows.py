"""A table's row as a line of JSON, in archives and backups. Times are ISO 8601, and bytes are base64."""

import json
from base64 import b64encode
from datetime import datetime
from typing import Any


def _as_text(value: datetime | bytes | memoryview) -> str:
    return b64encode(value).decode() if isinstance(value, bytes | memoryview) else value.isoformat()


_encode = json.JSONEncoder(default=_as_text, separators=(",", ":")).encode


def line(value: Any) -> bytes:
    return f"{_encode(value)}\n".encode()
