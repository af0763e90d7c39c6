from labeler.services import deleting
from labeler.services.attempts import Attempt


def run(attempt: Attempt) -> None:
    deleting.remove(attempt=attempt)
