from typing import Any

from labeler import storage
from labeler.management.base import PlumblineCommand


class Command(PlumblineCommand):
    help = "Bring the database's tables up to date and create the bucket, as a step of its own in a deployment."

    def handle(self, *args: Any, **options: Any) -> None:
        storage.current().create()
        self.stdout.write("The database and the storage are ready.")
