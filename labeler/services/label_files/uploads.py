"""A label file that waits in the storage between its preview and its import."""

from datetime import timedelta
from typing import Any
from uuid import uuid4

from django.contrib.auth.models import User
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import UploadedFile
from django.utils import timezone

from labeler import paths
from labeler.formats import reading
from labeler.models import LabelUpload, Project
from labeler.services.label_files import importing
from labeler.services.label_files.options import Options
from labeler.services.label_files.report import Report
from station.errors import Refusal

KEPT_FOR = timedelta(days=1)


def keep(*, project: Project, file: "UploadedFile[Any]") -> LabelUpload:
    reading.check_size(file.size or 0)
    for forgotten in LabelUpload.objects.filter(created__lt=timezone.now() - KEPT_FOR):
        discard(upload=forgotten)
    stored = default_storage.save(f"label-uploads/{project.pk}/{uuid4().hex}", file)
    return project.label_uploads.create(name=paths.printable(file.name or "")[-255:], file=stored)


def import_upload(*, upload: LabelUpload, user: User, options: Options, dry_run: bool) -> Report:
    try:
        with default_storage.open(upload.file) as file:
            report = importing.import_file(
                project=upload.project, user=user, file=file, name=upload.name, options=options, dry_run=dry_run
            )
    except FileNotFoundError:
        raise Refusal("The uploaded file is no longer here. Choose it again.") from None
    if not dry_run:
        discard(upload=upload)
    return report


def discard(*, upload: LabelUpload) -> None:
    default_storage.delete(upload.file)
    upload.delete()
