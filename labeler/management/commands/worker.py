from argparse import ArgumentParser
from typing import Any

from labeler.job_kinds import QUEUES
from labeler.management.base import PlumblineCommand
from labeler.supervisor import Supervisor


class Command(PlumblineCommand):
    help = "Run one more worker for each queue, or for those named, until Ctrl-C."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--queue", action="append", choices=QUEUES, help="may be given more than once")

    def handle(self, *args: Any, **options: Any) -> None:
        with Supervisor() as supervisor:
            for queue in options["queue"] or QUEUES:
                supervisor.add_worker(queue)
            self.stdout.write(f"Running: {', '.join(supervisor.children)} (Ctrl-C stops it)")
            self.stdout.flush()
            supervisor.run_until_stopped()
