"""Label the images of a large audit that has passed. What is labelled is the only state, so it can stop at any time."""

from time import monotonic, sleep
from typing import Any

from labeler.services.audits import certifying
from labeler.services.jobs.attempts import Attempt


def run(attempt: Attempt) -> dict[str, Any]:
    params = attempt.job.params
    audit = attempt.project.audits.filter(pk=params["audit"], certification=params["action"]).first()
    if audit is None:  # It was undone and has passed again, which started another job.
        return {}
    members = certifying.members_to_label(audit)
    for start in range(0, len(members), certifying.BATCH):
        attempt.report(start / len(members), f"{start:,} of {len(members):,} images")
        began = monotonic()
        with attempt.publishing():
            if not certifying.label(audit=audit, members=members[start : start + certifying.BATCH]):
                break
        sleep(monotonic() - began)  # SQLite keeps no queue of writers, so the others get their turn only in a pause.
    return {}
