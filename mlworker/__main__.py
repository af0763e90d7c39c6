"""One worker process for one queue: `python -m mlworker QUEUE`, started by a supervisor."""

import os
import sys

import django

from labeler.processes.child_process import follow_supervisor

# The heavier the work, the more readily it gives way, and all of it gives way to the screens.
NICENESS = {"files": 5, "suggest": 8, "embed": 12, "train": 16}


def main(queue: str) -> None:
    follow_supervisor()
    os.nice(NICENESS[queue])
    # OpenMP threads that spin while they wait would take a core from the screens.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    django.setup()
    from mlworker import tasks

    tasks.serve(queue)


if __name__ == "__main__":
    main(sys.argv[1])
