import json
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.template.defaultfilters import filesizeformat

from labeler.management.base import PlumblineCommand
from labeler.services.maintenance.backups import writing
from station.errors import Refusal


class Command(PlumblineCommand):
    help = "Back up every project, account and file while people work. Files that the folder has are not copied again."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("folder", type=Path, help="the folder of backups")
        parser.add_argument("--keep", type=int, metavar="N", help="then delete all but the newest N backups")
        parser.add_argument("--json", action="store_true", help="print the result as JSON")

    def handle(self, *args: Any, **options: Any) -> None:
        if options["keep"] is not None and options["keep"] < 1:
            raise Refusal("Keep at least one backup.")
        result = writing.back_up(options["folder"].expanduser().absolute(), keep=options["keep"])
        if result["faulty"]:
            named = ", ".join(result["faulty_names"])
            self.stderr.write(f"The storage has lost or damaged {result['faulty']:,} files, such as {named}.")
        said = (
            f"Backed up {result['rows']:,} rows and {result['files']:,} files "
            f"({filesizeformat(result['copied_bytes'])} new) as {result['backup']}"
        )
        self.stdout.write(json.dumps(result) if options["json"] else said)
