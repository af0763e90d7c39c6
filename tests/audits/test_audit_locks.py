"""People label an audit's draws at the same moment."""

import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from django.db import connection, transaction

from labeler.models import Audit
from labeler.services.audits import audits
from labeler.services.labelling import queue
from tests.support.auditing import label, start, suggested_images

PAUSE = 1  # Seconds, in which the other label goes as far as the locks let it.


def label_until_one_more_fails_the_audit(project, people):
    while True:
        for person in people:
            [image] = queue.next_images(project=project, user=person, count=1, resume=True)
            with transaction.atomic():
                label(project, person, image, agree=False)
                if not audits.running(project):
                    transaction.set_rollback(True)
                    return person, image


@pytest.mark.django_db(transaction=True)
def test_the_label_that_ends_an_audit_does_not_deadlock_with_another(project, annotator, reviewer, admin):
    suggested_images(project)
    audit = start(project, reviewer)
    person, deciding = label_until_one_more_fails_the_audit(project, (annotator, reviewer))
    other, has_answered = audit.draws.latest("number").image, Event()

    def pause_after_answering(execute, statement, *rest):
        result = execute(statement, *rest)
        if "UPDATE labeler_queueitem" in statement:
            has_answered.set()
            time.sleep(PAUSE)
        return result

    def label_slowly():
        try:
            with connection.execute_wrapper(pause_after_answering):
                label(project, admin, other)
        finally:
            connection.close()

    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(label_slowly)
        assert has_answered.wait(60)
        label(project, person, deciding, agree=False)
        slow.result()
    audit.refresh_from_db()
    assert (audit.status, other.labels.count()) == (Audit.Status.FAILED, 1)
