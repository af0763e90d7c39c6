from labeler.services.jobs.attempts import Attempt
from labeler.services.maintenance import deleting


def run(attempt: Attempt) -> None:
    deleting.remove(attempt=attempt)
