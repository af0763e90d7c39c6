"""A whole installation to break: its own servers, `serve`, and more workers as if on a second machine."""

import os
import signal
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress

import psutil

from tests.support import servers, setups
from tests.support.processes import MANAGE

SECOND_MACHINE = ["worker", "--queue", "files", "--queue", "embed", "--queue", "suggest"]


def survivors(processes, seconds=10):
    """Those that still run after a while."""
    deadline = time.monotonic() + seconds
    while (alive := [each for each in processes if servers.is_alive(each)]) and time.monotonic() < deadline:
        time.sleep(0.05)
    return alive


class Machine:
    """A supervisor and its children."""

    def __init__(self, arguments, env, log):
        self.arguments, self.env, self.log = arguments, {**os.environ, **env}, log
        self.process = None

    def start(self):
        output = {"stdout": self.log, "stderr": self.log}
        self.process = subprocess.Popen([*MANAGE, *self.arguments], env=self.env, start_new_session=True, **output)

    def is_running(self):
        return self.process is not None and self.process.poll() is None

    def children(self):
        """By queue, and `web`."""
        found = {}
        with suppress(psutil.Error):
            for child in psutil.Process(self.process.pid).children() if self.is_running() else ():
                with suppress(psutil.Error, ValueError):
                    words = child.cmdline()
                    module, last = words[words.index("-m") + 1 :]
                    found["web" if module == "labeler.processes.web" else last] = child
        return found

    def end(self, number):
        """Signal the supervisor alone, and return the processes that outlive it."""
        if not self.is_running():
            return []
        descendants = psutil.Process(self.process.pid).children(recursive=True)
        self.process.send_signal(number)
        self.process.wait()
        for orphan in (orphans := survivors(descendants)):
            orphan.kill()
        return orphans


class Plant:
    def __init__(self, disk, stack, *, team, log):
        self.disk, self.servers = disk, {}
        if team:
            # The S3 server stands for a service elsewhere, so it is not on the disk that fills.
            self.servers["S3"] = stack.enter_context(servers.S3())
            with _temporary_files_on(disk):
                self.servers["PostgreSQL"] = stack.enter_context(servers.PostgreSQL())
                self.servers["Redis"] = stack.enter_context(servers.Redis())
        self.env = setups.new_installation(disk / "data", team=False, on=list(self.servers.values()))
        [port] = servers.free_ports(1)
        self.url = f"http://127.0.0.1:{port}"
        apart = {"PLUMBLINE_DATA_DIR": str(disk / "second")} if team else {}
        self.machines = [
            Machine(["serve", "--port", str(port)], self.env, log),
            Machine(SECOND_MACHINE, self.env | apart, log),
        ]
        stack.callback(self.stop, signal.SIGKILL)

    def start_machines(self):
        """As a service manager does. A supervisor that starts while its database is away ends at once."""
        for machine in self.machines:
            if not machine.is_running():
                machine.start()

    def stop(self, number):
        return [orphan for machine in self.machines for orphan in machine.end(number)]

    def find_worker(self, name):
        """Its machine and its process, if it runs."""
        for machine in self.machines:
            for child in machine.children().values():
                with suppress(psutil.Error):
                    if child.environ().get("PLUMBLINE_WORKER_NAME") == name:
                        return machine, child
        return None


@contextmanager
def new_plant(disk, *, team, log):
    with ExitStack() as stack:
        yield Plant(disk, stack, team=team, log=log)


@contextmanager
def _temporary_files_on(disk):
    usual, tempfile.tempdir = tempfile.tempdir, str(disk)
    try:
        yield
    finally:
        tempfile.tempdir = usual
