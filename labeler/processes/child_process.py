"""What each of the supervisor's children does first."""

import ctypes
import os
import signal
import sys
import threading

PR_SET_PDEATHSIG = 1


def follow_supervisor() -> None:
    """Leave Ctrl-C to the supervisor, show it that this process runs, and end when it does, however it ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform == "linux":  # The kernel ends even a child that is frozen, and so cannot see its pipe close.
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))

    def read_until_pipe_closes() -> None:
        while os.read(0, 4096):
            pass
        os._exit(0)

    threading.Thread(target=read_until_pipe_closes, daemon=True).start()
