"""Imports a project archive. A second attempt starts over, though the images that were stored are not written again."""

from typing import Any

from labeler.services.exports.archives import restoring
from labeler.services.jobs.attempts import Attempt


def run(attempt: Attempt) -> dict[str, Any]:
    return restoring.restore(attempt=attempt)
