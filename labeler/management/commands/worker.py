import socket
from argparse import ArgumentParser
from typing import Any

from labeler.job_kinds import QUEUES
from labeler.management.base import PlumblineCommand
from labeler.processes.supervisor import Supervisor
from labeler.services.jobs import jobs
from station.errors import Refusal


class Command(PlumblineCommand):
    help = "Run one more worker for each queue, or for those named, until Ctrl-C."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--queue", action="append", choices=QUEUES, help="may be given more than once")
        parser.add_argument("--check", action="store_true", help="run none; fail unless this machine's are alive")

    def handle(self, *args: Any, **options: Any) -> None:
        queues = options["queue"] or QUEUES
        if options["check"]:
            here = jobs.live_workers().filter(name__startswith=f"{socket.gethostname()}:", cut_off=False)
            if silent := set(queues) - set(here.values_list("queue", flat=True)):
                raise Refusal(f"On this machine no worker is alive for: {', '.join(sorted(silent))}.")
            return
        with Supervisor() as supervisor:
            for queue in queues:
                supervisor.add_worker(queue)
            self.stdout.write(f"Running: {', '.join(supervisor.children)} (Ctrl-C stops it)")
            self.stdout.flush()
            supervisor.run_until_stopped()
