"""Background rounds on the train queue step aside for a job that a person waits for."""

from dataclasses import dataclass, field
from time import monotonic

from labeler.services.defects import defect_rounds
from labeler.services.jobs import jobs
from labeler.services.jobs.attempts import Attempt

BACKGROUND = ("specialist", defect_rounds.KIND)
POLL_INTERVAL = 1.0


class Preempted(Exception):
    """The round must stop, and go on later."""


@dataclass
class Reporter:
    """Reports progress, and raises Preempted once a job that a person waits for is ready."""

    attempt: Attempt
    polled: float = field(default=0.0, init=False)

    def __call__(self, progress: float, message: str) -> None:
        self.attempt.report(progress, message)
        if monotonic() - self.polled >= POLL_INTERVAL:
            self.polled = monotonic()
            if jobs.ready("train").exclude(kind__in=BACKGROUND).exists():
                raise Preempted
