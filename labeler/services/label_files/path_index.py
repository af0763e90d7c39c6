"""Finding the image that a path from another machine means."""

import sqlite3
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from os.path import commonprefix
from typing import NamedTuple

from labeler.formats.rows import IMAGE_SUFFIXES
from labeler.models import Project
from labeler.services.common import bulk

EXACT = 10_000  # Closer than any shared ending.
LAST = "\U0010ffff"  # Sorts after any other character.
BY_ENDING = "SELECT id, path, key FROM image WHERE key >= ? AND key < ? ORDER BY key LIMIT 8"
BY_BYTES = "SELECT id, path, key FROM image WHERE key >= ? AND key < ? AND sha256 = ? ORDER BY key LIMIT 8"


class Candidate(NamedTuple):
    image_id: int
    path: str
    key: str


class Match(NamedTuple):
    candidates: list[Candidate]  # One, if the path is matched.
    closeness: int = 0
    # The folders before the shared ending, innermost first: the file's, then the project's.
    file_start: str = ""
    project_start: str = ""


def key_of(path: str) -> str:
    """`Day 1\\A.jpg` is `a.jpg/day 1/`: reversed, so that paths with one ending sort together."""
    folders, _, name = unicodedata.normalize("NFC", path.casefold()).replace("\\", "/").rpartition("/")
    return f"{name.strip()}/{_reversed_folders(folders)}" if name.strip() else _reversed_folders(folders)


@lru_cache(maxsize=1024)
def _reversed_folders(folders: str) -> str:
    return "".join(f"{part}/" for part in map(str.strip, reversed(folders.split("/"))) if part not in ("", "."))


def folders_in(keys: Iterable[str]) -> set[str]:
    return {name for folders in {key.partition("/")[2] for key in keys} for name in folders.split("/")[:-1]}


def path_of(key: str) -> str:
    return "/".join(reversed(key.split("/")[:-1]))


class PathIndex:
    """The project's paths in a scratch database, so that memory does not grow with the project."""

    def __init__(self, project: Project, scratch: sqlite3.Connection) -> None:
        self.scratch = scratch
        scratch.execute("CREATE TABLE image (id INTEGER PRIMARY KEY, path, key, sha256)")
        self.folders: set[str] = set()
        for batch in bulk.batches(project.images.values_list("pk", "path", "sha256").iterator(bulk.BATCH)):
            images = [(pk, path, key_of(path), sha256) for pk, path, sha256 in batch]
            scratch.executemany("INSERT INTO image VALUES (?, ?, ?, ?)", images)
            self.folders |= folders_in(image[2] for image in images)
        scratch.execute("CREATE INDEX image_key ON image (key)")
        self._bytes_indexed = False

    def find(self, path: str, key: str, sha256: str = "") -> Match:
        """The images that share the longest ending with the path. With a SHA-256, only among those that have it."""
        if sha256 and not self._bytes_indexed:
            self.scratch.execute("CREATE INDEX image_bytes ON image (sha256, key)")
            self._bytes_indexed = True
        name, _, folders = key.partition("/")
        match = self._longest_ending(path, key, sha256)
        if match.candidates or name.endswith(IMAGE_SUFFIXES) or not name:
            return match
        tries = [self._longest_ending(path, f"{name}{suffix}/{folders}", sha256) for suffix in IMAGE_SUFFIXES]
        best = max(tries, key=lambda match: match.closeness)
        tied = [candidate for match in tries if match.closeness == best.closeness for candidate in match.candidates]
        return best._replace(candidates=tied)

    def _longest_ending(self, path: str, key: str, sha256: str) -> Match:
        ending = "" if sha256 else key[: key.find("/") + 1]
        found = self._ending_in(ending, sha256) if ending or sha256 else []
        while len(found) > 1 and ending != key:
            longer = key[: key.index("/", len(ending)) + 1]
            if not (fewer := self._ending_in(longer, sha256)):
                break
            ending, found = longer, fewer
        if len(found) > 1:
            # An image whose whole path is that ending contradicts nothing; then case and composition decide.
            found = [image for image in found if image.key == ending] or found
            spelt = [image for image in found if image.path == path]
            found = spelt or [image for image in found if path.replace("\\", "/").endswith(image.path)] or found
        if len(found) != 1:
            return Match(found, ending.count("/") if found else 0)
        if found[0].key == key:
            return Match(found, EXACT + (found[0].path == path))
        # Most often the file's path is the image's with more folders before it.
        common = found[0].key if key.startswith(found[0].key) else commonprefix([key, found[0].key])  # noqa: RUF071
        shared = common.rfind("/") + 1
        if sha256:
            return Match(found, key.count("/", 0, shared))
        return Match(found, key.count("/", 0, shared), key[shared:], found[0].key[shared:])

    def _ending_in(self, ending: str, sha256: str) -> list[Candidate]:
        """A few of the images whose path ends so, shortest first."""
        if sha256:
            rows = self.scratch.execute(BY_BYTES, (ending, ending + LAST, sha256))
        else:
            rows = self.scratch.execute(BY_ENDING, (ending, ending + LAST))
        return [Candidate(*row) for row in rows]
