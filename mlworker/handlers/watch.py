"""Takes the new files of a project's watched folders. One that cannot be read yet is tried again when it changes."""

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from django.db.models import F

from labeler import paths
from labeler.errors import Refusal
from labeler.models.imports import Watch
from labeler.services import importing, reading, sources, watches
from labeler.services.attempts import Attempt
from labeler.services.importing import NewFile

FILES_A_TURN = 5_000


def run(attempt: Attempt) -> dict[str, Any]:
    more = False
    for watch in attempt.project.watches.all():
        try:
            entries = watches.new_entries(watch, FILES_A_TURN)
        except Refusal:  # The watch shows why, and asks for another job when its folder is back.
            continue
        _take(attempt, watch, entries)
        more |= len(entries) == FILES_A_TURN
    if more:
        attempt.continue_later()
    return {}


def _take(attempt: Attempt, watch: Watch, entries: list[sources.Entry]) -> None:
    source, importer = sources.Folder(Path(watch.folder)), importing.Importer(attempt.project)
    images = [entry for entry in entries if paths.kind(entry.path) == paths.Kind.IMAGE]
    by_path = {entry.path: entry for entry in images}
    read = zip(images, reading.images(source, images), strict=True)
    finished = (file for entry, file in read if file.fault or watches.is_finished(entry, file.data))
    if watch.purpose == Watch.Purpose.IMPORT:
        importer.plan(by_path)

    def deliver(files: list[NewFile]) -> Iterator[str]:
        """Each file's fault, if any."""
        live = watch.purpose == Watch.Purpose.PREDICT
        checked = importing.examined(files) if live else importer.check(files)
        good = [item.file for item in checked if item.facts]
        if live and good:
            import_module("labeler.services.live").take_frames(project=attempt.project, files=good)
        with attempt.publishing():
            if Watch.objects.filter(pk=watch.pk).update(taken=F("taken") + len(good)) and not live:
                importer.record(checked)
        return (item.file.fault for item in checked)

    def mark(dealt_with: list[tuple[sources.Entry, str]]) -> bool:
        """False if the watch has been stopped meanwhile."""
        with attempt.publishing():
            if watched := Watch.objects.filter(pk=watch.pk).exists():
                watches.mark(watch, dealt_with)
        return watched

    for files in importing.in_batches(finished):
        if not mark(list(zip((by_path[file.path] for file in files), deliver(files), strict=True))):
            return
    for entry in entries:
        if entry.path not in by_path:
            batches = importing.in_batches(reading.VideoFrames().read(source, entry))
            if not mark([(entry, max((fault for files in batches for fault in deliver(files)), default=""))]):
                return
