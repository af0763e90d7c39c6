from argparse import ArgumentParser
from typing import Any

from labeler.management.base import ProjectCommand
from labeler.models import Project
from labeler.services.images import image_imports, sources
from station import video

IMPORT_OPTIONS = ("folder_labels", "add_classes", "every", "per_second", "zip_names")


class Command(ProjectCommand):
    help = "Import a folder, zip, image, video or S3 prefix. Embedding follows by itself."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        add = parser.add_argument
        add("path", help="a folder, a file, or s3://bucket/prefix")
        add("--folder-labels", action="store_true", help="folders give the classes, and train/, val/, test/ the splits")
        add("--add-classes", action="store_true", help="the same, adding a class for each folder that names none")
        add("--every", type=int, metavar="N", help="take every Nth frame of a video")
        add("--per-second", type=float, metavar="N", help=f"take N frames a second (default {video.PER_SECOND:g})")
        add("--zip-names", choices=sources.ZIP_NAMES, default="utf-8", help="the encoding of the names in a zip")
        add("--group-pattern", metavar="REGEX", help="paths with the same captures are one group; the project keeps it")
        add("--regroup", action="store_true", help="apply a new pattern even if groups then reach across splits")
        add("--white-level", type=int, metavar="N", help="the 16-bit value that shows as white; the project keeps it")

    def run(self, project: Project, options: dict[str, Any]) -> dict[str, Any]:
        location = sources.checked_location(options["path"])
        changes = {name: options[name] for name in ("group_pattern", "white_level") if options[name] is not None}
        image_imports.change_settings(project=project, regroup=options["regroup"], **changes)
        job = image_imports.start(
            project=project, location=location, **{name: options[name] for name in IMPORT_OPTIONS}
        )
        result = self.wait(job)
        return {**result, "notes": list(job.notes.order_by("pk").values("path", "status", "reason"))}

    def describe(self, result: dict[str, Any]) -> str:
        notes = [f"{note['path']}: {note['reason']}" for note in result["notes"]]
        return "\n".join(notes + image_imports.summary(result))
