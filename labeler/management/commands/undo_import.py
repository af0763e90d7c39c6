from argparse import ArgumentParser
from typing import Any

from labeler.management.base import ProjectCommand
from labeler.models import Project
from labeler.services.label_files import importing, repeats
from labeler.services.labelling import actions
from station.errors import Refusal


class Command(ProjectCommand):
    help = "Undo the import of a label file."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("action", type=int, help="the number that import_labels printed")

    def run(self, project: Project, options: dict[str, Any]) -> dict[str, Any]:
        active = importing.history(project).filter(action__undone=None)
        if (done := active.filter(action__pk=options["action"]).first()) is None:
            newest = ", ".join(f"{each.action_id} ({each.name})" for each in active[:10]) or "none"
            raise Refusal(f"There is no import {options['action']} to undo. The newest are: {newest}.")
        actions.undo(action=done.action)
        return {"undone": done.name, "labels_that_stay": repeats.staying(done.action)}
