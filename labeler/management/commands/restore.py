import json
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from labeler.management.base import PlumblineCommand
from labeler.services.maintenance.backups import repository, restoring


class Command(PlumblineCommand):
    help = "Restore a backup into an empty installation of either set-up, and compare every row and file with it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("folder", type=Path, help="one backup, or a folder of backups for its newest")
        parser.add_argument("--check", action="store_true", help="only read the backup through, and change nothing")
        parser.add_argument(
            "--take-over-storage", action="store_true", help="use the stored files of a database that is given up"
        )
        parser.add_argument("--json", action="store_true", help="print the result as JSON")

    def handle(self, *args: Any, **options: Any) -> None:
        backup = repository.find(options["folder"].expanduser().resolve())
        if options["check"]:
            result, outcome = restoring.check(backup), "are intact"
        else:
            result = restoring.restore(backup, take_over_storage=options["take_over_storage"])
            outcome = "are restored, and read back the same"
        said = f"The {result['rows']:,} rows and {result['files']:,} files of {result['backup']} {outcome}."
        self.stdout.write(json.dumps(result) if options["json"] else said)
