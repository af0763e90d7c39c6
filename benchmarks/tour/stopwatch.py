"""Times steps against a running `serve`, with the peak memory of whichever process worked most."""

import json
import subprocess
import sys
import time
import traceback
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.support.measuring import peak_mebibytes
from tests.support.processes import MANAGE

POLL_SECONDS = 0.25
# A child's peak memory starts from its parent's, so a small process stands between.
MEASURE = """
import json, resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(json.dumps([time.perf_counter() - began, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024]))
"""


class Used(NamedTuple):
    seconds: float
    cpu_seconds: float
    mebibytes: float


def command(*arguments):
    """From the start of Python to its exit."""
    done = subprocess.run([sys.executable, "-c", MEASURE, *MANAGE, *map(str, arguments)], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return Used(*json.loads(done.stdout))


class Stopwatch:
    def __init__(self, server, before_each):
        self.server, self.before_each, self.rows = psutil.Process(server.process.pid), before_each, []

    def settle(self):
        """A cancelled job still finishes its batch."""
        self.before_each()
        used = 0
        while (now := sum(map(_cpu_seconds, self.server.children()))) - used > POLL_SECONDS / 4:
            used = now
            time.sleep(POLL_SECONDS)

    def time(self, feature, interface, step, *, baseline=None):
        """`step` may give its own seconds, or a command's `Used`. One that fails is shown so, and the rest go on."""
        self.settle()
        children = {child: _cpu_seconds(child) for child in self.server.children()}
        for child in children:
            Path(f"/proc/{child.pid}/clear_refs").write_text("5")  # Resets its peak memory.
        row, began = {"feature": feature, "interface": interface}, time.perf_counter()
        self.rows.append(row)
        try:
            result = step()
        except Exception:
            traceback.print_exc()
            return
        row["seconds"] = result if isinstance(result, float) else time.perf_counter() - began
        work = [(_cpu_seconds(child) - before, peak_mebibytes(child)) for child, before in children.items()]
        if isinstance(result, Used):
            row["seconds"] = result.seconds
            # Starting Python is not the work of a command that waits for a job.
            work.append((result.cpu_seconds - min(result.cpu_seconds / 2, 0.5), result.mebibytes))
        row["mebibytes"] = max(work)[1]
        if baseline:
            self.settle()
            row["baseline"] = baseline()
        print(f"  {feature}, by {interface}: {row['seconds']:.3f} s, {row['mebibytes']:.0f} MiB", flush=True)

    def command(self, feature, *arguments):
        self.time(feature, "command", lambda: command(*arguments))


def _cpu_seconds(process):
    return sum(process.cpu_times()[:2])
