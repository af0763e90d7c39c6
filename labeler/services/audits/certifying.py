"""Giving a passed audit's images their labels. A large set gets them in batches, so that people can go on labelling."""

import numpy as np
from django.db import transaction

from labeler.models import Audit, Image, Job, Origin, Rejection, Skip
from labeler.models.jobs import Status
from labeler.models.labels import UNLABELLED
from labeler.services.audits import audit_offers
from labeler.services.audits.audit_offers import Members
from labeler.services.common import bulk
from labeler.services.jobs import jobs
from labeler.services.labelling import labels
from labeler.services.projects import classes
from labeler.services.suggestions import unfamiliar

KIND = "certify"
MOST_AT_ONCE = 20_000  # Under a second of the write lock, in the request of the audit's last draw.
BATCH = 250  # For the job: each holds the write lock for less time than a label may take.


def begin(*, audit: Audit) -> None:
    """Call it in the transaction in which the audit passes."""
    if audit.size > MOST_AT_ONCE:
        jobs.enqueue(project=audit.project, kind=KIND, params={"audit": audit.pk, "action": audit.certification_id})
    else:
        label_all(audit=audit)


def label_all(*, audit: Audit) -> None:
    members = members_to_label(audit)
    for start in range(0, len(members), bulk.BATCH):
        label(audit=audit, members=members[start : start + bulk.BATCH])


def unfinished(audit: Audit) -> Job | None:
    """The job that has yet to give some of the labels."""
    own = audit.project.jobs.filter(kind=KIND, params__action=audit.certification_id or 0)
    return own.exclude(status=Status.DONE).last()


def members_to_label(audit: Audit) -> Members:
    members = audit_offers.members_of(audit)
    members = members[~np.isin(members["image"], unfamiliar.image_ids(audit.project))]
    return members[np.argsort(members["image"])]


@transaction.atomic(savepoint=False)
def label(*, audit: Audit, members: Members) -> bool:
    """Label those that nobody has labelled, skipped or rejected. False if the certificate is no longer in force."""
    in_force = Audit.objects.filter(pk=audit.pk, status=Audit.Status.PASSED, certification=audit.certification_id)
    if not (audit.certification and in_force.select_for_update().exists()):
        return False
    image_ids, today = members["image"].tolist(), classes.by_id(audit.project)
    free = set(Image.objects.filter(pk__in=image_ids, origin=UNLABELLED).values_list("pk", flat=True))
    free -= set(Skip.objects.active().filter(image__in=image_ids).values_list("image", flat=True))
    rejected = set(Rejection.objects.active().filter(image__in=image_ids).values_list("image", "image_class"))
    new = [
        labels.NewLabel(image_id, today[class_id].pk, Origin.CERTIFIED, confidence=round(confidence, 6))
        for image_id, class_id, confidence in members.tolist()
        if image_id in free and (image_id, today[class_id].pk) not in rejected
    ]
    labels.record(action=audit.certification, labels=new)
    return True
