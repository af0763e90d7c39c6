import ipaddress
import os
import socket
from argparse import ArgumentParser
from typing import Any

from django.conf import settings

from labeler import configuration
from labeler.job_kinds import QUEUES
from labeler.management.base import PlumblineCommand
from labeler.processes.supervisor import Supervisor
from labeler.services.accounts import invitations
from labeler.services.projects import projects
from station.errors import Refusal


class Command(PlumblineCommand):
    help = "Migrate, then run the web server and the workers until Ctrl-C."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="0.0.0.0 serves the whole network")
        parser.add_argument("--port", type=int, default=8000)
        parser.add_argument("--demo", action="store_true", help="add a project of synthetic mill frames")
        parser.add_argument("--no-workers", action="store_true", help="run only the web server")

    def handle(self, *args: Any, **options: Any) -> None:
        listener = listen(options["host"], options["port"])
        host, port = listener.getsockname()[:2]
        bound = ipaddress.ip_address(host)
        if bound.is_unspecified:
            host = "::1" if bound.version == 6 else "127.0.0.1"  # An IPv6 socket takes no IPv4.
        name = f"[{host}]" if bound.version == 6 else host
        address = settings.PUBLIC_URL or f"http://{name}:{port}"
        allowed = configuration.text("ALLOWED_HOSTS")
        restricted = allowed or settings.PUBLIC_URL or bound.is_loopback
        os.environ["PLUMBLINE_ALLOWED_HOSTS"] = f"{name},{allowed}" if restricted else "*"
        if options["demo"]:
            projects.ensure_demo()
        with Supervisor() as supervisor:
            supervisor.add_web_server(listener)
            for queue in () if options["no_workers"] else QUEUES:
                supervisor.add_worker(queue)
            self.stdout.write(f"Plumbline is at http://{name}:{port}/ (Ctrl-C stops it)")
            if link := invitations.invite_first_admin():
                self.stdout.write(f"Create the admin with this one-time link: {address}{link}")
            self.stdout.flush()
            supervisor.run_until_stopped()


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=1024)
    except (OSError, OverflowError) as error:
        raise Refusal(f"Cannot listen on {host}, port {port}: {error}. Choose another --host or --port.") from None
