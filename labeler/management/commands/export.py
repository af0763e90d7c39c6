from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from labeler.formats import delimited
from labeler.management.base import ProjectCommand
from labeler.models.projects import Project
from labeler.services.exports import selection


class Command(ProjectCommand):
    help = "Write a project's labels to a file."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--output", type=Path, required=True, metavar="FILE")
        parser.add_argument("--format", choices=["csv"], default="csv")
        parser.add_argument("--with-suggestions", action="store_true", help="add the suggestions for other images")

    def run(self, project: Project, options: dict[str, Any]) -> dict[str, Any]:
        chosen = selection.Selection(with_suggestions=options["with_suggestions"])
        with options["output"].open("wb") as file:
            file.writelines(delimited.write(selection.rows(project, chosen)))
        return {"output": str(options["output"])}
