"""Deleting what nothing needs any more: superseded files, what killed processes left, and expired rows."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from threading import Timer

from django.contrib.sessions.backends.db import SessionStore
from django.db.models import Q
from django.utils import timezone

from labeler import storage
from labeler.models.imports import Upload
from labeler.models.label_files import LabelUpload
from labeler.models.operations import Installation, PasswordReset
from labeler.models.people import Invitation
from labeler.services.common import bulk, ownership
from labeler.services.common.repeating import repeat
from labeler.services.images import uploads
from labeler.services.label_files import uploads as label_uploads
from labeler.services.maintenance import deleting, stored_files

logger = logging.getLogger(__name__)

INTERVAL = timedelta(days=1)
POLL_INTERVAL = 600.0
GRACE = timedelta(days=1)  # A file is written before the row that names it.
FREED_TOGETHER = 500  # Imports wait while a batch of images is freed.


@dataclass
class Freed:
    files: int = 0
    bytes: int = 0


def run(*, dry_run: bool = False) -> Freed:
    ownership.require_ours()
    if not dry_run:
        _forget_expired()
        deleting.resume_all()
    freed = Freed()

    def count(files: list[storage.StoredFile], names: set[str]) -> None:
        freed.files += len(names)
        freed.bytes += sum(file.size for file in files if file.name in names)

    kept = stored_files.in_use()
    for files in _old_files(*stored_files.FOLDERS):
        count(files, unused := {file.name for file in files if not stored_files.is_covered(file.name, kept)})
        if not dry_run:
            storage.current().delete_many(unused)
    for files in _old_files(storage.IMAGES):
        unused = stored_files.unused_originals([file.name for file in files])
        count(files, stored_files.free_originals(unused) if unused and not dry_run else unused)
    return freed


def _old_files(*folders: str) -> Iterator[list[storage.StoredFile]]:
    cutoff = timezone.now() - GRACE
    files = (file for folder in folders for file in storage.current().walk(folder))
    return bulk.batches((file for file in files if file.modified < cutoff), FREED_TOGETHER)


def _forget_expired() -> None:
    now = timezone.now()
    SessionStore.clear_expired()
    Invitation.objects.filter(expires__lt=now).delete()
    PasswordReset.objects.filter(expires__lt=now).delete()
    Upload.objects.filter(created__lt=now - uploads.KEPT).delete()
    LabelUpload.objects.filter(created__lt=now - label_uploads.KEPT_FOR).delete()


def run_if_due() -> None:
    """Of several workers, one gets each turn."""
    now = timezone.now()
    due = Installation.objects.filter(Q(cleaned=None) | Q(cleaned__lt=now - INTERVAL), pk=ownership.installation().pk)
    if due.update(cleaned=now):
        freed = run()
        logger.info("The clean-up freed %s files, %s bytes.", freed.files, freed.bytes)


def start() -> None:
    """Not at once, or a worker that lives for one command would use up the day's turn."""
    timer = Timer(POLL_INTERVAL, repeat, [run_if_due], {"every": POLL_INTERVAL, "title": "clean up"})
    timer.daemon = True
    timer.start()
