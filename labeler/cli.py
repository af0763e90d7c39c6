"""The entry point that `manage.py` and `plumbline` share."""

import os

from django.core.management import execute_from_command_line


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "labeler.settings"
    execute_from_command_line()
