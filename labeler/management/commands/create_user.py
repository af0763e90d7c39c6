import sys
from argparse import ArgumentParser
from getpass import getpass
from typing import Any

from django.db import transaction

from labeler.management.base import PlumblineCommand
from labeler.models import Role
from labeler.services.accounts import people, tokens


class Command(PlumblineCommand):
    help = "Give a person a role in a project, creating their account if it is new. The last line is an API token."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--project", required=True, metavar="SLUG")
        parser.add_argument("--role", required=True, choices=Role.labels)
        parser.add_argument("--password-stdin", action="store_true", help="set the password from standard input")

    def handle(self, *args: Any, **options: Any) -> None:
        project = self.find_project(options["project"])
        user = people.named(options["name"])
        password = None
        if options["password_stdin"]:
            password = sys.stdin.readline().rstrip("\r\n")
        elif user is None and sys.stdin.isatty():
            password = getpass("Password (empty for an account that uses only the API): ") or None
        with transaction.atomic():
            if user is None:
                user = people.create_user(username=options["name"], password=password)
            elif password is not None:
                people.set_password(user=user, password=password)
            people.set_role(project=project, user=user, role=Role[options["role"].upper()])
            _, key = tokens.create(user=user, name="Command line")
        self.stdout.write(f"{user.username} is {options['role']} in {project.slug}. Their API token:\n{key}")
