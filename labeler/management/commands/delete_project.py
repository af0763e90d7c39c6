import sys
from argparse import ArgumentParser
from contextlib import suppress
from typing import Any

from labeler.management.base import ProjectCommand
from labeler.models import Job, Project
from labeler.services.maintenance import deleting


class Command(ProjectCommand):
    help = "Delete a project with its labels and models, and the images that no other project has. There is no undo."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--confirm", metavar="SLUG", help="the short name again; without it, you are asked")

    def run(self, project: Project, options: dict[str, Any]) -> dict[str, Any]:
        if (name := options["confirm"]) is None:
            self.stderr.write(f"Type “{project.slug}” to delete {project.name} for good: ", ending="")
            name = sys.stdin.readline()
        with suppress(Job.DoesNotExist):  # The job's last step deletes it with the project.
            self.wait(deleting.delete_project(project=project, typed_name=name))
        return {"deleted": project.slug}
