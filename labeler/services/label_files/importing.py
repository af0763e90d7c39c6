"""Importing a label file as one action."""

from typing import IO

from django.contrib.auth.models import User
from django.db import transaction

from labeler.errors import Refusal
from labeler.models.labels import Action, Skip
from labeler.models.projects import Project
from labeler.models.suggestions import ImportedSuggestion
from labeler.services import actions, bulk, labels, suggestions
from labeler.services.label_files.changes import ACTION_KIND, Changes
from labeler.services.label_files.matching import matched
from labeler.services.label_files.options import Options
from labeler.services.label_files.report import Report, describe


def import_file(
    *, project: Project, user: User | None, file: IO[bytes], name: str, options: Options, dry_run: bool = False
) -> Report:
    """Written in short transactions. If it is cut off, the same file again adds the rest."""
    action = None
    with matched(project, file, name, options) as matching:
        report = matching.report
        for images in bulk.batches(matching.images()):
            changes = Changes(project, images, options, report)
            if changes and not dry_run:
                with transaction.atomic():
                    action = action or actions.begin(project=project, user=user, kind=ACTION_KIND)[0]
                    _write(action, changes)
    if report.left_out and not report.matched and not dry_run:
        raise Refusal(f"No row of the file can be used. {describe(report.sorted_problems()[0])}")
    report.action = action.pk if action else None
    return report


def _write(action: Action, changes: Changes) -> None:
    labels.record(action=action, labels=changes.labels)
    columns = ("action_id", "image_id", "image_class_id", "confidence")
    bulk.insert(ImportedSuggestion, columns, [(action.pk, *row) for row in changes.suggestions])
    bulk.insert(Skip, ("action_id", "unsure", "image_id", "note"), [(action.pk, False, *row) for row in changes.notes])
    suggestions.request_refresh(action.project)
