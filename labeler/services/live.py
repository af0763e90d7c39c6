"""Frames from the line: each is judged, logged and shown, and some join the label queue."""

import hashlib
import random
from collections.abc import Iterable, Mapping
from datetime import datetime
from io import BytesIO
from pathlib import PurePosixPath

from django.db import transaction
from django.utils import timezone

from labeler import imaging
from labeler.models.images import Image
from labeler.models.labels import UNLABELLED
from labeler.models.live import LiveFrame, LiveRules, Verdict
from labeler.models.projects import Project
from labeler.models.queue import Reason
from labeler.services import importing, junk, predictions, queue, verdict_log
from labeler.services.importing import NewFile

LARGEST_SHOWN_AS_SENT = 1024**2
SHOWN_SIDE = 960
GROUP_MINUTES = 10  # Frames so close in time are too alike to be split between training and test.


def take_frame(*, project: Project, file: NewFile) -> Verdict:
    verdict = predictions.judge(predictions.answering(project), file)
    _record(verdict, file, verdict_log.rules(project))
    return verdict


def take_frames(*, project: Project, files: Iterable[NewFile], arrived: Mapping[str, datetime]) -> list[Verdict]:
    """Oldest first. A verdict is dated by when its path `arrived`, so one that had to wait is not shown as fresh."""
    rules, verdicts = verdict_log.rules(project), []
    for file, verdict in predictions.judge_all(predictions.answering(project), files):
        verdict.created = arrived.get(file.path, verdict.created)
        _record(verdict, file, rules)
        verdicts.append(verdict)
    return verdicts


def waiting(project: Project) -> int:
    """How many live frames wait for a label."""
    asks = project.asks.filter(reason=Reason.LIVE, answer=None, image__origin=UNLABELLED)
    return asks.exclude(image__in=junk.images(project)).count()


def _record(verdict: Verdict, file: NewFile, rules: LiveRules) -> None:
    project = verdict.project
    content_type, shown = ("", b"") if verdict.problem else _for_browser(file.data, verdict.model.white_level)
    # The draw ignores the verdict, so that the drawn frames stand for all frames.
    drawn = random.random() < rules.random_share
    room = rules.queue_limit if drawn else rules.queue_limit / 2
    importer, kept = importing.Importer(project), []
    if not verdict.problem and (drawn or not verdict.sure) and waiting(project) < room and _is_new(project, file):
        kept = importer.check([_as_image(verdict, file)])
    with transaction.atomic():
        if kept and (image_id := importer.record(kept)[0].image_id):
            verdict.image_id, verdict.drawn = image_id, drawn
            queue.ask(project=project, image_ids=[image_id], reason=Reason.LIVE)
        verdict.save()
        frame = LiveFrame(project=project, verdict=verdict, content_type=content_type, data=shown)
        # Of two frames that arrive together, the later stays on show whichever is finished first.
        older = LiveFrame.objects.filter(project=project, verdict__created__lte=verdict.created)
        if not older.update(verdict=verdict, content_type=content_type, data=shown):
            LiveFrame.objects.bulk_create([frame], ignore_conflicts=True)


def _is_new(project: Project, file: NewFile) -> bool:
    """The model may have learned from an image that the project has, which would flatter its live accuracy."""
    copies = Image.objects.filter(sha256=hashlib.sha256(file.data).hexdigest())
    return project.pk not in copies.values_list("project", flat=True)


def _as_image(verdict: Verdict, file: NewFile) -> NewFile:
    """Named for its time alone, since a camera's own name for it may tell an annotator the answer."""
    taken = timezone.localtime()
    suffix = PurePosixPath(verdict.name).suffix.lower()
    path = f"live/{taken:%Y-%m-%d_%H-%M-%S-%f}{suffix if suffix[1:].isalnum() and len(suffix) <= 5 else ''}"
    group = f"live {taken:%Y-%m-%d %H}:{taken.minute // GROUP_MINUTES * GROUP_MINUTES:02}"
    return NewFile(path, file.data, group=group)


def _for_browser(data: bytes, white: int | None) -> tuple[str, bytes]:
    if len(data) <= LARGEST_SHOWN_AS_SENT and (content_type := imaging.browser_type(data)):
        return content_type, data
    width, height, *_ = imaging.examine(data)
    scale = min(1, SHOWN_SIDE / max(width, height))
    size = max(1, round(width * scale)), max(1, round(height * scale))
    imaging.decode(data, size=size, white=white).save(buffer := BytesIO(), "JPEG", quality=85)
    return "image/jpeg", buffer.getvalue()
