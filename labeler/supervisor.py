"""Keeps child processes running, and leaves none behind.

Children are simply killed: every write is a transaction or a rename, and a job resumes.
"""

import logging
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from time import monotonic
from typing import Self
from uuid import uuid4

from django.conf import settings
from django.db import DatabaseError, close_old_connections

from labeler.services import attempts

logger = logging.getLogger(__name__)

RESTART_INTERVAL = 2.0  # A child that dies at once must not spin.


@dataclass
class Child:
    title: str
    arguments: Sequence[str]
    descriptors: Sequence[int] = ()

    def start(self) -> None:
        self.name = f"{socket.gethostname()}:{uuid4().hex[:12]}"
        self.started = monotonic()
        search_path = filter(None, [str(settings.PACKAGE_DIR.parent), os.environ.get("PYTHONPATH")])
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", *self.arguments],
            stdin=subprocess.PIPE,
            stdout=sys.__stderr__,  # A command's own output may be JSON.
            pass_fds=self.descriptors,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(search_path), "PLUMBLINE_WORKER_NAME": self.name},
        )

    def reap(self, *, crashed: bool) -> None:
        self.process.communicate()
        try:
            attempts.worker_ended(worker=self.name, crashed=crashed)
        except DatabaseError as error:
            logger.warning("The sweeper will have to free the job of the %s: %s", self.title, error)
            close_old_connections()


class Supervisor:
    def __init__(self) -> None:
        self.children: dict[str, Child] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for child in self.children.values():
            child.process.kill()
        for child in self.children.values():
            child.reap(crashed=False)

    def add(self, child: Child) -> None:
        if child.title not in self.children:
            child.start()
            self.children[child.title] = child

    def add_worker(self, queue: str) -> None:
        self.add(Child(f"{queue} worker", ["mlworker", queue]))

    def restart_dead(self) -> None:
        for child in self.children.values():
            if child.process.poll() is not None and monotonic() - child.started > RESTART_INTERVAL:
                logger.warning("The %s ended with code %s; starting it again.", child.title, child.process.returncode)
                child.reap(crashed=True)
                child.start()

    def run_until_stopped(self) -> None:
        stop = threading.Event()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # As nohup leaves it.
                signal.signal(number, lambda *_: stop.set())
        while not stop.wait(0.2):
            self.restart_dead()
