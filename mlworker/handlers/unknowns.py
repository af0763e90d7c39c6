"""Cluster a project's unfamiliar images anew."""

from typing import Any

from labeler.services.jobs.attempts import Attempt
from labeler.services.unknowns import clusters
from mlworker.handlers import _discovery


def run(attempt: Attempt) -> dict[str, Any]:
    _discovery.search(attempt)
    found = clusters.found(attempt.project)
    return {"unfamiliar": len(found.unfamiliar), "clusters": len(found.clusters)}
