"""Takes the new files of a project's watched folders. One that cannot be read yet is tried again when it changes."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from django.db.models import F, Q
from django.utils import timezone

from labeler import paths
from labeler.models.imports import Watch
from labeler.services.images import importing, reading, sources, watches
from labeler.services.images.importing import NewFile
from labeler.services.images.sources import Entry
from labeler.services.jobs.attempts import Attempt
from labeler.services.line import live
from station.errors import Refusal

FILES_A_TURN = 5_000


def run(attempt: Attempt) -> dict[str, Any]:
    more = False
    # A live folder that has been away is left until a look has skipped its backlog.
    for watch in attempt.project.watches.filter(Q(fault="") | Q(purpose=Watch.Purpose.IMPORT)):
        try:
            entries = watches.new_entries(watch, FILES_A_TURN)
        except Refusal:  # The watch shows why, and asks for another job when its folder is back.
            continue
        taker = Taker(attempt, watch)
        for dealt_with in taker.take(entries):
            with attempt.publishing():
                if not Watch.objects.filter(pk=watch.pk).update(taken=F("taken") + taker.uncounted):
                    break  # It was stopped meanwhile.
                watches.mark(watch, dealt_with)
            taker.uncounted = 0
        more |= len(entries) == FILES_A_TURN
    if more:
        attempt.continue_later()
    return {}


class Taker:
    def __init__(self, attempt: Attempt, watch: Watch) -> None:
        self.attempt, self.watch = attempt, watch
        self.source, self.importer = sources.Folder(Path(watch.folder)), importing.Importer(attempt.project)
        self.uncounted = 0

    def take(self, entries: list[Entry]) -> Iterator[list[tuple[Entry, str]]]:
        """Batches of the entries that are dealt with, each with its fault if it had one."""
        # A format that is not read keeps its turn among the images, since its verdict must end an earlier pass.
        images = {entry.path: entry for entry in entries if paths.kind(entry.path) != paths.Kind.VIDEO}
        if self.watch.purpose == Watch.Purpose.IMPORT:
            self.importer.plan(path for path in images if paths.kind(path) == paths.Kind.IMAGE)
        read = reading.images(self.source, images.values())
        finished = (file for file in read if file.fault or watches.is_finished(images[file.path], file.data))
        reused = set(
            self.watch.files.filter(path__in=[paths.printable(path) for path in images], fault="").values_list(
                "path", flat=True
            )
        )
        for files in importing.in_batches(finished):
            # A name that the camera uses over and over says nothing of which frames are alike, but their time does.
            files = [file._replace(group=_minute(images[file.path])) if file.path in reused else file for file in files]
            origins = [images[file.path] for file in files]
            yield list(zip(origins, self._deliver(files, origins), strict=True))
        for entry in entries:
            if entry.path not in images:
                batches = importing.in_batches(reading.VideoFrames().read(self.source, entry))
                faults = (fault for files in batches for fault in self._deliver(files, [entry] * len(files)))
                yield [(entry, max(faults, default=""))]

    def _deliver(self, files: list[NewFile], origins: list[Entry]) -> list[str]:
        """Each file's fault, or nothing."""
        if self.watch.purpose == Watch.Purpose.IMPORT:
            checked = self.importer.check(files)
            with self.attempt.publishing():
                self.importer.record(checked)
            faults = [item.file.fault for item in checked]
        else:
            arrived = {file.path: self._arrival(entry) for file, entry in zip(files, origins, strict=True)}
            try:
                faults = self._judge(files, arrived)
            except Refusal as refusal:  # No model yet. The frames will be too old to judge by the time there is one.
                faults = [str(refusal)] * len(files)
        self.uncounted += faults.count("")
        return faults

    def _judge(self, files: list[NewFile], arrived: dict[str, datetime]) -> list[str]:
        """A frame that an interrupted attempt judged is not logged again."""
        project, problems = self.attempt.project, {}
        if self.attempt.job.attempt > 1:
            logged = project.verdicts.filter(created__in=set(arrived.values()))
            problems = {(verdict.name, verdict.created): verdict.problem for verdict in logged}
        keys = [(paths.printable(file.path), arrived[file.path]) for file in files]
        new = [file for file, key in zip(files, keys, strict=True) if key not in problems]
        for verdict in live.take_frames(project=project, files=new, arrived=arrived):
            problems[verdict.name, verdict.created] = verdict.problem
        return [problems[key] for key in keys]

    def _arrival(self, entry: Entry) -> datetime:
        """The file came between the look that asked for this job and now. If its clock disagrees, take the earlier."""
        noticed, written = self.attempt.job.created, _written(entry)
        return written if noticed <= written <= timezone.now() else noticed


def _written(entry: Entry) -> datetime:
    return datetime.fromtimestamp(entry.modified / 10**9, UTC)


def _minute(entry: Entry) -> str:
    return f"written {_written(entry):%Y-%m-%d %H:%M}"
