"""Whatever people do to its draws, a running audit can be ended by the work that the queue offers."""

import random
from contextlib import suppress

import pytest
from django.db import transaction

from labeler.models import Origin
from labeler.services.audits import audit_queue, audits
from labeler.services.labelling import actions, labels, questions, queue, queue_status
from station.errors import Refusal
from tests.support.auditing import answer_next, label, start, suggested_images
from tests.support.factories import add_labels


def meddle(project, person, chance):
    audit = project.audits.last()
    who = {"project": project, "user": person}
    drawn = chance.choice(audit.draws.all()).image
    offered = next(iter(queue.next_images(**who, count=chance.choice([1, 3]), resume=True)), drawn)
    steps = [
        (16, lambda: label(project, person, offered, agree=chance.random() < 0.85)),
        (1, lambda: label(project, person, drawn, agree=chance.random() < 0.7)),
        (0.5, lambda: labels.skip_image(**who, image_id=offered.pk, unsure=chance.random() < 0.5)),
        (3, lambda: add_labels(project, [drawn], [chance.randrange(2)], origin=Origin.ACCEPTED, user=person)),
        (0.5, lambda: questions.rule(**who, image_id=drawn.pk, image_class=chance.choice([None, *project.classes]))),
        (5, lambda: actions.undo(action=chance.choice(project.actions.all()))),
        (0.5, lambda: queue_status.withdraw_skips(**who)),
        (3, lambda: audits.redo(audit=chance.choice(project.audits.all()))),
        (2, lambda: start(project, person, bound=0.25)),
    ]
    [step] = chance.choices([step for _, step in steps], [weight for weight, _ in steps])
    with suppress(Refusal), transaction.atomic():
        step()


@pytest.mark.parametrize("seed", [0, 1, 2, 26, 47, 71])
def test_the_work_on_offer_ends_the_audit(project, annotator, reviewer, admin, seed):
    chance, people, records = random.Random(seed), [annotator, reviewer, admin], {}
    suggested_images(project, 120)
    start(project, reviewer, bound=0.25)
    answer_next(project, annotator)
    for _ in range(chance.randrange(20, 60)):
        meddle(project, chance.choice(people), chance)
        for audit in project.audits.exclude(status=audits.Status.RUNNING):
            written = (audit.record, audit.finished, list(audit.draws.order_by("number").values()))
            assert records.setdefault(audit.pk, written) == written

    working = people[: 1 + seed % 3]
    project.leases.exclude(user__in=working).delete()  # As after ten minutes.
    for _ in range(200):
        if not (audit := audits.running(project)):
            return
        if person := next((each for each in working if not audit_queue.waiting_for(audit, each)), None):
            [image] = queue.next_images(project=project, user=person, count=1, resume=True)
            label(project, person, image)
        else:
            assert audit_queue.hold_up(audit)
            assert len(working) < len(people)
            audits.allow_same_person(audit=audit)
    pytest.fail("The audit did not end.")
