from argparse import ArgumentParser
from typing import Any

from django.template.defaultfilters import filesizeformat

from labeler.management.base import PlumblineCommand
from labeler.services.common import ownership
from labeler.services.maintenance import clean_up


class Command(PlumblineCommand):
    help = "Delete stored files that are over a day old and that nothing uses. The files worker does it once a day."

    def add_arguments(self, parser: ArgumentParser) -> None:
        choice = parser.add_mutually_exclusive_group()
        choice.add_argument("--dry-run", action="store_true", help="only count them")
        choice.add_argument(
            "--take-over-storage", action="store_true", help="declare that no other database uses these files"
        )

    def handle(self, *args: Any, **options: Any) -> None:
        if options["take_over_storage"]:
            ownership.take()
        freed = clean_up.run(dry_run=options["dry_run"])
        verb = "Would free" if options["dry_run"] else "Freed"
        self.stdout.write(f"{verb} {freed.files:,} files, {filesizeformat(freed.bytes)}.")
