"""Keeps child processes running, and leaves none behind.

Children are simply killed: every write is a transaction or a rename, and a job resumes.
"""

import fcntl
import logging
import os
import signal
import socket
import subprocess
import sys
import termios
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from time import monotonic
from typing import Self
from uuid import uuid4

from django.conf import settings
from django.db import Error, connection

from labeler.processes import worker_locks
from labeler.services.common.repeating import repeat

logger = logging.getLogger(__name__)

RESTART_INTERVAL = 2.0  # A child that dies at once must not spin.
PULSE_INTERVAL = 0.5
RELEASE_INTERVAL = 0.25
CHECK_INTERVAL = 0.2
# With its usual heap for each thread, glibc keeps the most that each has ever held.
ONE_HEAP = {"MALLOC_ARENA_MAX": "1"}


@dataclass
class Child:
    title: str
    arguments: Sequence[str]
    descriptors: Sequence[int] = ()
    variables: dict[str, str] = field(default_factory=dict)  # For its environment.

    def __post_init__(self) -> None:
        # The supervisor writes pulses into this pipe, which a live child reads. The pipe closes with the supervisor.
        self._pulses_out, self._pulses_in = os.pipe()
        os.set_blocking(self._pulses_in, False)
        self._pulsed = self.started = monotonic()

    def start(self) -> None:
        os.read(self._pulses_out, self._unread_pulses())  # Discards the pulses that the last process left.
        search_path = filter(None, [str(settings.PACKAGE_DIR.parent), os.environ.get("PYTHONPATH")])
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", *self.arguments],
            stdin=self._pulses_out,
            stdout=sys.__stderr__,  # A command's own output may be JSON.
            pass_fds=self.descriptors,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(search_path), **self.variables},
        )

    def is_frozen(self) -> bool:
        """Silence is counted in unread pulses, so time in which the supervisor stood still too does not count."""
        if monotonic() - self._pulsed >= PULSE_INTERVAL:
            self._pulsed = monotonic()
            os.write(self._pulses_in, b".")
        return bool(self._unread_pulses() * PULSE_INTERVAL > settings.SILENCE_SECONDS)

    def _unread_pulses(self) -> int:
        return int.from_bytes(fcntl.ioctl(self._pulses_out, termios.FIONREAD, bytes(4)), sys.byteorder)

    def note_death(self) -> None:
        """Called at once, while the restart may wait."""

    def close(self) -> None:
        self.process.wait()
        os.close(self._pulses_out)
        os.close(self._pulses_in)


class WorkerChild(Child):
    def start(self) -> None:
        name = f"{socket.gethostname()}:{uuid4().hex[:12]}"
        self._lock = worker_locks.take(name)
        self.descriptors, self.variables = [self._lock.fileno()], self.variables | {"PLUMBLINE_WORKER_NAME": name}
        super().start()

    def note_death(self) -> None:
        self._lock.close()  # Which lets `release_dead` find it.

    def close(self) -> None:
        super().close()
        try:
            if not self._lock.closed:
                worker_locks.release(self._lock, crashed=False)
        except Error as error:
            logger.warning("The job of the %s will be freed later: %s", self.title, error)
            connection.close()


class Supervisor:
    def __init__(self) -> None:
        self.children: dict[str, Child] = {}

    def __enter__(self) -> Self:
        # In a thread, since a database that is away or locked must not delay a restart.
        self._stop = repeat(worker_locks.release_dead, every=RELEASE_INTERVAL, title="free a dead worker's job")
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop.set()
        for child in self.children.values():
            child.process.kill()
        connection.close_if_unusable_or_obsolete()  # The database may have restarted since it was last used.
        for child in self.children.values():
            child.close()

    def add(self, child: Child) -> None:
        child.start()
        self.children[child.title] = child

    def add_web_server(self, listener: socket.socket) -> None:
        self.add(Child("web server", ["labeler.processes.web", str(listener.fileno())], [listener.fileno()], ONE_HEAP))

    def add_worker(self, queue: str) -> None:
        if (title := f"{queue} worker") not in self.children:
            self.add(WorkerChild(title, ["mlworker", queue], variables=ONE_HEAP if queue == "suggest" else {}))

    def restart_dead(self) -> None:
        for child in self.children.values():
            if child.process.poll() is None:
                if child.is_frozen():  # It may hold a lock that everybody waits for.
                    logger.warning("The %s has stood still for %g s.", child.title, settings.SILENCE_SECONDS)
                    child.process.kill()
                continue
            child.note_death()
            if monotonic() - child.started > RESTART_INTERVAL:
                logger.warning("The %s ended with code %s; starting it again.", child.title, child.process.returncode)
                child.started = monotonic()
                try:
                    child.start()
                except OSError as error:
                    logger.warning("Could not start the %s: %s", child.title, error)

    def run_until_stopped(self) -> None:
        stop = threading.Event()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # As nohup leaves it.
                signal.signal(number, lambda *_: stop.set())
        while not stop.wait(CHECK_INTERVAL):
            self.restart_dead()
