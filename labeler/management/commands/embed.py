from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from labeler.management.base import ProjectCommand
from labeler.models import Project
from labeler.services.embedding import encodings


class Command(ProjectCommand):
    help = "Embed the images that have no vector yet, and wait for them."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--backbone", help="from now on, use this DINOv2 name or folder")
        parser.add_argument("--afresh", action="store_true", help="throw away the stored vectors first")

    def run(self, project: Project, options: dict[str, Any]) -> dict[str, Any]:
        if backbone := options["backbone"]:
            folder = Path(backbone)
            # The worker may run in another directory.
            backbone = str(folder.resolve()) if folder.is_dir() else backbone
            encodings.change(project=project, region=project.region, backbone=backbone)
        job = encodings.embed(project=project, afresh=options["afresh"])
        # A job that is already under way does the work, and has the progress to show.
        if earlier := project.jobs.pending().filter(kind="embed", pk__lt=job.pk).first():
            self.wait(earlier)
        return self.wait(job)

    def describe(self, result: dict[str, Any]) -> str:
        lines = [f"{result['embedded']:,} images have a vector."]
        if result["failed"]:
            lines.append(f"{result['failed']:,} could not be read:")
            lines += [f"  {failure['path']}: {failure['reason']}" for failure in result["failures"]]
        return "\n".join(lines)
