"""The secret key of a data folder, made on first use."""

import os
import secrets
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile


def read_or_create(file: Path) -> str:
    if not file.exists():
        # A link appears whole and fails if it exists, so processes that start together agree on one key.
        with NamedTemporaryFile("w", dir=file.parent) as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(50))
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, file)
    return file.read_text().strip()
