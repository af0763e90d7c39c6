from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from labeler.management.base import ProjectCommand
from labeler.models import Project
from labeler.services.exports.archives import imports


class Command(ProjectCommand):
    help = "Import a project archive as the project SLUG, which is created if need be and must have no images."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("file", type=Path, help="written by export --format archive")

    def handle(self, *args: Any, **options: Any) -> None:
        imports.ensure_project(slug=options["slug"], path=options["file"])
        super().handle(*args, **options)

    def run(self, project: Project, options: dict[str, Any]) -> dict[str, Any]:
        return self.wait(imports.start_path(project=project, path=options["file"]))

    def describe(self, result: dict[str, Any]) -> str:
        return imports.summary(result)
