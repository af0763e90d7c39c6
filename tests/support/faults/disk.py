"""A small disk that only this process and its children see, so that filling it harms nobody."""

import errno
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

SIZE = "400m"
UNSHARE = ["unshare", "--mount"]
ASKED = "PLUMBLINE_TEST_OWN_MOUNTS"


def restart_with_own_mounts():
    """Run this program again in a mount namespace. That takes root on Linux, and False says that it was refused."""
    if ASKED in os.environ:
        return True
    if sys.platform != "linux" or subprocess.run([*UNSHARE, "true"], capture_output=True).returncode:
        return False
    return os.execvpe(UNSHARE[0], [*UNSHARE, sys.executable, *sys.orig_argv[1:]], {**os.environ, ASKED: "yes"})


@contextmanager
def scratch_disk(*, fillable):
    with tempfile.TemporaryDirectory(prefix="plumbline-disk-") as folder:
        Path(folder).chmod(0o711)  # PostgreSQL runs as another user.
        if fillable:
            subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={SIZE},mode=711", "tmpfs", folder], check=True)
        try:
            yield Path(folder)
        finally:
            if fillable:
                subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def filling(disk):
    """Gives a function that takes whatever space is free."""
    assert ASKED in os.environ
    assert disk.is_mount()

    def top_up():
        try:
            while True:
                filler.write(zeros)
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise

    zeros = bytes(1 << 20)
    with tempfile.TemporaryFile(dir=disk, buffering=0) as filler:
        yield top_up
