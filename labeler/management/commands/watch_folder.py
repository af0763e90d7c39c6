from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from labeler.management.base import ProjectCommand
from labeler.models import Project, Watch
from labeler.services.images import watches
from station.errors import Refusal


class Command(ProjectCommand):
    help = "Take the images that a camera writes into a folder, whenever Plumbline is running."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("folder")
        parser.add_argument("--predict", action="store_true", help="predict, and keep only frames worth labelling")
        parser.add_argument("--stop", action="store_true", help="stop watching the folder")

    def run(self, project: Project, options: dict[str, Any]) -> dict[str, Any]:
        if not options["stop"]:
            purpose = Watch.Purpose.PREDICT if options["predict"] else Watch.Purpose.IMPORT
            return {"watching": watches.start(project=project, folder=options["folder"], purpose=purpose).folder}
        folder = str(Path(options["folder"]).expanduser().absolute())
        if (watch := project.watches.filter(folder=folder).first()) is None:
            raise Refusal(f"This project does not watch {folder}.")
        watches.stop(watch=watch)
        return {"stopped_watching": folder}
