"""An audit's record, as its page, its certificate and the API state it.

It is worked out afresh while the audit runs. When the audit ends it is written down, names and all, and never changes.
"""

from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any, TypedDict

import numpy as np
from django.db.models import Q, QuerySet

from labeler.models import Audit, Draw, Image, ImageClass, Project
from labeler.models.audits import AGAINST, ANNOTATION_FIELDS
from labeler.services.audits import audit_draws, audit_offers
from labeler.services.projects import classes
from labeler.stats import intervals, sequential

MISS_RATES = (0.05, 0.1)  # The certificate gives its bound for people who overlook these shares of the errors.


class NamedClass(TypedDict):
    name: str
    colour: int


@dataclass(frozen=True)
class Record:
    """Its fields are the keys of `Audit.record`."""

    project_name: str
    class_ids: list[int]  # As frozen.
    class_names: list[NamedClass]  # For each of them, the class that it meant when the record was made.
    class_sizes: list[int]
    only_class: NamedClass | None
    disputed: dict[str, list[NamedClass]]  # By number, the annotations of each draw where any disagreed.
    has_third_looks: bool  # Without them, the second annotation decided a split.
    people: list[str]
    decisions: int = 0
    wrong: int = 0
    skipped: int = 0
    overruled: int = 0  # Draws that count as right though an annotation disagreed.
    splits: int = 0  # Draws that a third annotation settled.
    checked: int = 0  # Agreements that got a second annotation.
    upset: int = 0  # Those of them that it did not bear out.
    same_person: int = 0  # Further annotations by a person who had made an earlier one.

    @property
    def classes(self) -> list[tuple[NamedClass, int]]:
        """Of the frozen set, with their sizes."""
        sizes: Counter[str] = Counter()
        for named, size in zip(self.class_names, self.class_sizes, strict=True):
            sizes[named["name"]] += size
        return [(named, sizes.pop(named["name"])) for named in self.class_names if named["name"] in sizes]

    @property
    def unproven_slips(self) -> float:
        """At 95%, the most that the share of agreements which a second annotation would upset can be."""
        return intervals.bounds(self.upset / self.checked, self.checked, tail=0.05)[1] if self.checked else 1

    def class_of(self, class_id: int) -> NamedClass:
        return self.class_names[self.class_ids.index(class_id)]

    def row(self, draw: Draw) -> dict[str, Any]:
        """A line of the list of draws. A merge changes the class of an annotation's label, so that is not read."""
        suggested = self.class_of(draw.image_class_id)
        given = self.disputed.get(str(draw.number), [suggested] * len(draw.annotation_ids))
        padded = [*given, *[None] * (len(ANNOTATION_FIELDS) - len(given))]
        by_field = dict(zip(ANNOTATION_FIELDS, padded, strict=True))
        return {"draw": draw, "suggested": suggested, "annotations": padded, **by_field}


def record(audit: Audit) -> Record:
    return Record(**audit.record) if audit.record else _work_out(audit, audit.status == Audit.Status.RUNNING)


def write_down(audit: Audit) -> None:
    """For an audit that has just ended. The caller saves it."""
    audit.record = asdict(_work_out(audit, has_third_looks=True))


def keep(project: Project) -> None:
    """Call it before a name or a class changes: an audit that Plumbline 0.1.0 ended has no written record."""
    for audit in project.audits.filter(record={}).exclude(status=Audit.Status.RUNNING):
        Audit.objects.filter(pk=audit.pk).update(record=asdict(record(audit)))


def check_imported(row: dict[str, Any]) -> None:
    """For an audit's row in an archive."""
    if row["record"]:
        Record(**row["record"])


def certified(audit: Audit) -> int:
    """The images whose label is this audit's today. It is no part of the record."""
    is_in_force = audit.status == Audit.Status.PASSED
    return Image.objects.filter(label__action=audit.certification_id).count() if is_in_force else 0


def bounds_with_misses(audit: Audit, record: Record) -> list[tuple[float, float]]:
    """(The share of errors that an annotation overlooks, the bound on the true errors then.)"""
    return [
        (miss, audit.bound / sequential.detection_rate(miss, has_third=record.has_third_looks)) for miss in MISS_RATES
    ]


def draws(audit: Audit) -> QuerySet[Draw]:
    """Those that are settled: naming the others would tell a reviewer which answers count."""
    return audit.draws.filter(state__in=(Draw.State.AGREED, *AGAINST)).select_related("image").order_by("number")


def disagreements(audit: Audit, record: Record) -> QuerySet[Draw]:
    """The settled draws that count against the set, or of which an annotation disagreed."""
    return draws(audit).filter(Q(state__in=AGAINST) | Q(number__in=list(map(int, record.disputed))))


def frozen_set(audit: Audit) -> list[tuple[int, str, float]]:
    """(Image id, class, confidence) by id, since the stored order would give the coming draws away."""
    written = record(audit)
    names = {class_id: written.class_of(class_id)["name"] for class_id in written.class_ids}
    members = np.sort(audit_offers.members_of(audit), order="image").tolist()
    return [(image_id, names[class_id], confidence) for image_id, class_id, confidence in members]


def _work_out(audit: Audit, has_third_looks: bool) -> Record:
    today = classes.by_id(audit.project)
    class_ids, sizes = np.unique(audit_offers.members_of(audit)["image_class"], return_counts=True)
    frozen = sorted(zip(class_ids.tolist(), sizes.tolist(), strict=True), key=lambda pair: today[pair[0]].position)
    result = audit_draws.progress(audit).result
    columns = [f"{field}__{part}" for part in ("image_class", "action__user__username") for field in ANNOTATION_FIELDS]
    most = len(ANNOTATION_FIELDS)
    tally: Counter[str] = Counter()
    disputed, people = {}, set()
    for number, state, class_id, *rest in audit.draws.values_list("number", "state", "image_class", *columns):
        given, by = list(filter(None, rest[:most])), list(filter(None, rest[most:]))
        agreeing = [pk == today[class_id].pk for pk in given]
        if not all(agreeing):
            disputed[str(number)] = [_named(today[pk]) for pk in given]
        if result.outcome == "passed" and number > result.draws:
            continue
        people.update(by)
        tally["decisions"] += len(given) + (state == Draw.State.SKIPPED)
        tally["wrong"] += state == Draw.State.WRONG
        tally["skipped"] += state == Draw.State.SKIPPED
        tally["overruled"] += state == Draw.State.AGREED and not all(agreeing)
        tally["splits"] += len(given) == most
        tally["checked"] += len(given) > 1 and agreeing[0]
        tally["upset"] += agreeing[:2] == [True, False]
        tally["same_person"] += len(by) - len(set(by))
    return Record(
        audit.project.name,
        [class_id for class_id, _ in frozen],
        [_named(today[class_id]) for class_id, _ in frozen],
        [size for _, size in frozen],
        _named(today[audit.only_class_id]) if audit.only_class_id else None,
        disputed,
        has_third_looks,
        sorted(people),
        **tally,
    )


def _named(image_class: ImageClass) -> NamedClass:
    return {"name": image_class.name, "colour": image_class.colour}
