"""What each of the supervisor's children does first."""

import os
import signal
import threading


def follow_supervisor() -> None:
    """Leave Ctrl-C to the supervisor, and end when it does, however it ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def exit_when_pipe_closes() -> None:
        os.read(0, 1)
        os._exit(0)

    threading.Thread(target=exit_when_pipe_closes, daemon=True).start()
