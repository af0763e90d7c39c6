"""A folder of backups. Each has a folder named for its time, and all share `objects/`, where a file lies once.

2026-03-01T020000Z/manifest.json        the format, the migrations, and the SHA-256 of each list below
2026-03-01T020000Z/TABLE.jsonl.gz       a line of column names, then a line for each row
2026-03-01T020000Z/files.jsonl.gz       a line for each stored file: its name, SHA-256 and size
objects/ab/SHA256
"""

import fcntl
import gzip
import json
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from labeler.storage import WholeFileStorage, digest
from station.errors import Refusal

FORMAT = 1
TOO_NEW = "This backup was made by a newer version of Plumbline. Upgrade first."
MANIFEST, FILES = "manifest.json", "files"
NAME_FORMAT = "%Y-%m-%dT%H%M%SZ"
NAME = re.compile(r"\d{4}-\d\d-\d\dT\d{6}Z")
SHA256 = re.compile(r"[0-9a-f]{64}")


def object_name(sha256: str) -> str:
    if not SHA256.fullmatch(sha256):
        raise Refusal("The backup is damaged: its list of files has a name that is no SHA-256.")
    return f"objects/{sha256[:2]}/{sha256}"


def list_file(folder: Path, name: str) -> Path:
    return folder / f"{name}.jsonl.gz"


def write_list(folder: Path, name: str, lines: Iterable[bytes]) -> dict[str, Any]:
    """Gives the list's entry in the manifest."""
    count = 0
    with gzip.open(list_file(folder, name), "wb", compresslevel=1) as file:
        for count, line in enumerate(lines, 1):  # noqa: B007
            file.write(line)
    with list_file(folder, name).open("rb") as written:
        return {"lines": count, "sha256": digest(written)}


class Backup:
    def __init__(self, folder: Path) -> None:
        self.folder, self.repository = folder, Repository(folder.parent)
        try:
            self.manifest: dict[str, Any] = json.loads((folder / MANIFEST).read_bytes())
            version = self.manifest["format"]
        except (ValueError, KeyError, TypeError):
            raise Refusal(f"The backup is damaged: {folder / MANIFEST} is no manifest.") from None
        if version != FORMAT:
            raise Refusal(TOO_NEW)

    def lines(self, name: str) -> Iterator[bytes]:
        """A list is checked whole before its first line is given."""
        with list_file(self.folder, name).open("rb") as file:
            if digest(file) != self.manifest["lists"][name]["sha256"]:
                raise Refusal(f"The backup is damaged: {file.name} has changed since it was written.")
        with gzip.open(list_file(self.folder, name)) as lines:
            yield from lines

    def files(self) -> Iterator[tuple[str, str, int]]:
        """Name, SHA-256 and size."""
        return map(json.loads, self.lines(FILES))


class Repository:
    def __init__(self, folder: Path) -> None:
        self.folder, self.storage = folder, WholeFileStorage(location=folder)

    def backups(self) -> list[Path]:
        """Oldest first."""
        return sorted(file.parent for file in self.folder.glob(f"*/{MANIFEST}") if NAME.fullmatch(file.parent.name))

    def path(self, sha256: str) -> Path:
        return self.folder / object_name(sha256)

    @contextmanager
    def writing(self) -> Iterator[None]:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = self.folder / "plumbline-backups.lock"
        if not lock.exists() and any(entry.name != "lost+found" for entry in self.folder.iterdir()):
            raise Refusal(f"{self.folder} holds other things. Give backups an empty folder of their own.")
        with lock.open("w") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise Refusal(f"Another backup is being written to {self.folder}.") from None
            yield

    def keep_newest(self, count: int) -> int:
        """Delete the older backups, and the objects that only they had. Call it while `writing`."""
        kept, old = self.backups()[-count:], self.backups()[:-count]
        used = {bytes.fromhex(sha256) for folder in kept for _, sha256, _ in Backup(folder).files()}
        for folder in old:
            (folder / MANIFEST).unlink()  # First, so that a half-deleted folder is not taken for a backup.
            shutil.rmtree(folder)
        for file in self.folder.glob("objects/*/*"):
            if not SHA256.fullmatch(file.name) or bytes.fromhex(file.name) not in used:
                file.unlink()
        return len(old)


def find(folder: Path) -> Backup:
    """The backup in this folder or, in a folder of backups, the newest."""
    if (folder / MANIFEST).exists():
        return Backup(folder)
    if backups := Repository(folder).backups():
        return Backup(backups[-1])
    raise Refusal(f"There is no backup in {folder}.")


@contextmanager
def refusing_disk_errors(outcome: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Refusal(f"{outcome}: {error}") from None
