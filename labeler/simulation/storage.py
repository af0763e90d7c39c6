from typing import Any

from django.conf import settings
from django.core.files import File
from django.core.files.storage import storages

from labeler.storage import WholeFileStorage


class Overlay(WholeFileStorage):
    """Writes and deletes in the scratch folder, and reads from the real storage what is not there."""

    def __init__(self) -> None:
        super().__init__(location=settings.DATA_DIR / "files")

    def open(self, name: str, mode: str = "rb") -> "File[Any]":
        return super().open(name, mode) if self.exists(name) else storages["real"].open(name, "rb")
