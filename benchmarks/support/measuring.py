"""Taking a figure, and printing it beside its target."""

import re
from pathlib import Path
from time import perf_counter, sleep

from tests.support.processes import wait_for


def milliseconds(work, *arguments):
    started = perf_counter()
    work(*arguments)
    return 1000 * (perf_counter() - started)


def milliseconds_each(work, files):
    return milliseconds(work, files) / len(files)


def peak_mebibytes(process):
    """The most memory that a running process has held. Linux only."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024


def wait_for_job(job, *, pause=0):
    """Until it is done. `pause` adds seconds between polls, which take time from the worker."""
    wait_for(lambda: sleep(pause) or job.refresh_from_db() or not job.pending, seconds=3_600)
    assert job.status == "done", job.message


def report(what, figure, unit, *, target, higher_is_better=False):
    met = figure >= target if higher_is_better else figure <= target
    line = f"{what:<52}{figure:>8,.{0 if isinstance(figure, int) else 1}f} {unit:<4}"
    line += f"target {target:<5}{'met' if met else 'MISSED'}"
    print(line, flush=True)
