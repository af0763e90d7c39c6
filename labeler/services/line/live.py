"""Frames from the line: each is judged, logged and shown, and some join the label queue."""

import hashlib
import random
from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import partial
from io import BytesIO
from pathlib import PurePosixPath
from typing import NamedTuple

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from labeler.models import Image, LiveFrame, LiveRules, Project, Reason, TrainedModel, Verdict
from labeler.models.labels import UNLABELLED
from labeler.services.common import parallel
from labeler.services.evaluation.releases import Answering
from labeler.services.images import importing
from labeler.services.images.importing import NewFile
from labeler.services.labelling import queue
from labeler.services.line import predictions, verdict_log
from labeler.services.suggestions import junk
from station import decoder, geometry
from station.model import ModelOutput

LARGEST_SHOWN_AS_SENT = 1024**2
PREVIEW_SIDE = 960
GROUP_MINUTES = 10  # Frames so close in time are too alike to be split between training and test.


class Processed(NamedTuple):
    output: ModelOutput | str  # Or why there is none.
    content_type: str = ""
    preview: bytes = b""


def take_frame(*, project: Project, file: NewFile) -> Verdict:
    arrived, answering = timezone.now(), predictions.answering(project)
    return _record(answering, file, _process(answering.model, file), arrived, verdict_log.rules(project))


def take_frames(*, project: Project, files: Iterable[NewFile], arrived: Mapping[str, datetime]) -> list[Verdict]:
    """Oldest first. A verdict is dated by when its path `arrived`, so a late frame is not shown as fresh."""
    answering, rules = predictions.answering(project), verdict_log.rules(project)
    results = parallel.pairs(partial(_process, answering.model), importing.in_batches(files))
    return [_record(answering, file, each, arrived.get(file.path) or timezone.now(), rules) for file, each in results]


def waiting(project: Project) -> int:
    """How many live frames wait for a label."""
    items = project.queue_items.filter(reason=Reason.LIVE, answer=None, image__origin=UNLABELLED)
    return items.exclude(image__in=junk.images(project)).count()


def _process(model: TrainedModel, file: NewFile) -> Processed:
    """A frame that cannot be judged, whether by its own fault or the model's, is still recorded: it ends a pass."""
    frame = predictions.frame_of(model, file)
    output = file.fault or predictions.predict(model, frame)
    return Processed(output) if isinstance(output, str) else Processed(output, *_preview(frame))


def _record(answering: Answering, file: NewFile, processed: Processed, arrived: datetime, rules: LiveRules) -> Verdict:
    verdict = predictions.verdict_on(answering, file, processed.output)
    project, verdict.created = verdict.project, arrived
    # The draw ignores the verdict, so that the drawn frames stand for all frames.
    drawn = random.random() < rules.random_share
    # Uncertain frames may fill only half of the queue, which leaves room for the draws.
    limit = rules.queue_limit if drawn else rules.queue_limit / 2
    wanted = not verdict.problem and (drawn or not verdict.sure) and waiting(project) < limit and _is_new(project, file)
    importer = importing.Importer(project) if wanted else None
    checked = importer.check([_as_image(verdict, file)]) if importer else []
    with transaction.atomic():
        if importer and (image_id := importer.record(checked)[0].image_id):
            verdict.image_id, verdict.drawn = image_id, drawn
            queue.add(project=project, image_ids=[image_id], reason=Reason.LIVE)
        verdict.save()
        _show(LiveFrame(project=project, verdict=verdict, content_type=processed.content_type, data=processed.preview))
    return verdict


def _show(frame: LiveFrame) -> None:
    """Of two frames that arrive together, the later stays on show whichever is finished first."""
    on_show = LiveFrame.objects.filter(project=frame.project)
    if not on_show.select_for_update().values_list("pk"):
        LiveFrame.objects.bulk_create([frame], ignore_conflicts=True)
    # A frame from the future was dated before the clock was set back, and must not outlast those that follow it.
    older = on_show.filter(Q(verdict__created__lte=frame.verdict.created) | Q(verdict__created__gt=timezone.now()))
    older.update(verdict=frame.verdict, content_type=frame.content_type, data=frame.data)


def _is_new(project: Project, file: NewFile) -> bool:
    """The model may have learned from an image that the project has, which would inflate its live accuracy."""
    copies = Image.objects.filter(sha256=hashlib.sha256(file.data).hexdigest())
    return project.pk not in copies.values_list("project", flat=True)


def _as_image(verdict: Verdict, file: NewFile) -> NewFile:
    """Named for its time alone, since a camera's own name for it may tell an annotator the answer."""
    taken = timezone.localtime()
    suffix = PurePosixPath(verdict.name).suffix.lower()
    suffix = suffix if suffix[1:].isalnum() and len(suffix) <= len(".jpeg") else ""
    group = f"live {taken:%Y-%m-%d %H}:{taken.minute // GROUP_MINUTES * GROUP_MINUTES:02}"
    return NewFile(f"live/{taken:%Y-%m-%d_%H-%M-%S-%f}{suffix}", file.data, group=group)


def _preview(frame: decoder.Decoder) -> tuple[str, bytes]:
    if len(frame.data) <= LARGEST_SHOWN_AS_SENT and (content_type := decoder.browser_type(frame.data)):
        return content_type, frame.data
    size = geometry.fit(frame.size, (PREVIEW_SIDE, PREVIEW_SIDE), enlarge=False)
    frame.decode(size=size).save(buffer := BytesIO(), "JPEG", quality=85)
    return "image/jpeg", buffer.getvalue()
