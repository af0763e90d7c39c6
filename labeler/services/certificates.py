"""An audit's record, as its page, its certificate and the API state it."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from django.db.models import Q, QuerySet
from django.db.models.functions import Coalesce

from labeler import intervals
from labeler.models.audits import AGAINST, Audit, Draw
from labeler.models.images import Image
from labeler.models.projects import ImageClass
from labeler.services import audit_offers, audits, classes
from labeler.services.exports.selection import author_of


@dataclass(frozen=True)
class Record:
    audit: Audit
    progress: audits.Progress
    classes: list[tuple[ImageClass, int]]  # Of the frozen set.
    certified: int  # Images whose label is this audit's today.
    wrong: int
    skipped: int
    decisions: int
    people: list[str]
    overruled: int  # Disagreements that the second look did not bear out.
    checked: int  # Agreements that got a second look.
    upset: int  # Those of them that it did not bear out.
    same_person: int  # Second looks by whoever took the first.

    @property
    def unproven_slips(self) -> float:
        """At 95%, the most that the share of agreements which a second look would upset can be."""
        return intervals.bounds(self.upset / self.checked, self.checked, tail=0.05)[1] if self.checked else 1


def record(audit: Audit) -> Record:
    progress = audits.progress(audit)
    looks = audit.draws.filter(number__lte=progress.verdict.draws).values_list(
        "state",
        _class_today(),
        "first_look__image_class",
        "second_look__image_class",
        author_of("first_look__"),
        author_of("second_look__"),
    )
    tally: Counter[str] = Counter()
    people = set()
    for state, suggested, first, second, first_by, second_by in looks:
        people |= {first_by, second_by}
        tally[state] += 1
        tally["decisions"] += (first is not None) + (second is not None) + (state == Draw.State.SKIPPED)
        if second is not None:
            tally["overruled"] += first != suggested and state == Draw.State.AGREED
            tally["checked"] += first == suggested
            tally["upset"] += first == suggested != second
            tally["same_person"] += first_by == second_by
    is_passed = audit.status == Audit.Status.PASSED
    return Record(
        audit=audit,
        progress=progress,
        classes=_class_counts(audit),
        certified=Image.objects.filter(label__action=audit.certification_id).count() if is_passed else 0,
        people=sorted(filter(None, people)),
        **{
            name: tally[name]
            for name in ("wrong", "skipped", "decisions", "overruled", "checked", "upset", "same_person")
        },
    )


def draws(audit: Audit) -> QuerySet[Draw]:
    """Those that are settled: naming the others would tell a reviewer which answers count."""
    looks = [f"{look}__{part}" for look in ("first_look", "second_look") for part in ("image_class", "action__user")]
    settled = audit.draws.filter(state__in=(Draw.State.AGREED, *AGAINST))
    return settled.select_related("image", "image_class", *looks).order_by("number")


def disagreements(audit: Audit) -> QuerySet[Draw]:
    """The settled draws that count against the set, or did until their second look."""
    return draws(audit).filter(Q(state__in=AGAINST) | ~Q(first_look__image_class=_class_today()))


def frozen_set(audit: Audit) -> list[tuple[int, ImageClass, float]]:
    """(Image id, class, confidence) by id, since the stored order would give the coming draws away."""
    today = classes.by_id(audit.project)
    members = np.sort(audit_offers.members_of(audit), order="image").tolist()
    return [(image_id, today[class_id], confidence) for image_id, class_id, confidence in members]


def _class_today() -> Coalesce:
    """A draw keeps the class that was frozen, while a merge moves its labels on."""
    return Coalesce("image_class__merged_into", "image_class")


def _class_counts(audit: Audit) -> list[tuple[ImageClass, int]]:
    today = classes.by_id(audit.project)
    class_ids, sizes = np.unique(audit_offers.members_of(audit)["image_class"], return_counts=True)
    counts: Counter[ImageClass] = Counter()
    for class_id, size in zip(class_ids.tolist(), sizes.tolist(), strict=True):
        counts[today[class_id]] += size
    return sorted(counts.items(), key=lambda pair: pair[0].position)
