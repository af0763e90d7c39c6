from argparse import ArgumentParser
from typing import Any

from django.conf import settings

from labeler.management.base import PlumblineCommand
from labeler.services.accounts import password_resets, people
from station.errors import Refusal


class Command(PlumblineCommand):
    help = "Print a link with which a person sets a new password. It works once, for a day."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")

    def handle(self, *args: Any, **options: Any) -> None:
        if (user := people.named(options["name"])) is None:
            raise Refusal(f"Nobody is called “{options['name']}”.")
        path = password_resets.issue(user=user, issued_by=None)
        self.stdout.write(f"{settings.PUBLIC_URL}{path}" if settings.PUBLIC_URL else f"Open this on the server: {path}")
