"""What people's labels say of an audit's draws."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import QuerySet

from labeler.models.audits import AGAINST, WAITING, Audit, Draw
from labeler.models.labels import VOTING, ActionKind, Label, Origin, Skip
from labeler.models.queue import Reason
from labeler.services.audits import audit_offers
from labeler.services.projects import classes
from labeler.stats.sequential import CHECK_EVERY, Result

State = Draw.State
MAJORITY = 2  # Of three looks.


@dataclass(frozen=True)
class Progress:
    result: Result
    drawn: int
    counted: int  # The settled draws before the first that is not.
    settled: int
    next_unseen: int | None
    second_looks_waiting: int  # With the third looks.


def progress(audit: Audit) -> Progress:
    states = list(audit.draws.order_by("number").values_list("state", flat=True))
    waiting = [number for number, state in enumerate(states, 1) if state in WAITING]
    wrong = [number for number, state in enumerate(states, 1) if state in AGAINST]
    unseen = [number for number in waiting if states[number - 1] == State.FIRST_LOOK]
    counted = waiting[0] - 1 if waiting else len(states)
    return Progress(
        result=audit.stopping_rule.apply(wrong, counted),
        drawn=len(states),
        counted=counted,
        settled=len(states) - len(waiting),
        next_unseen=unseen[0] if unseen else None,
        second_looks_waiting=len(waiting) - len(unseen),
    )


def extend(audit: Audit, *, drawn: int, to: int) -> None:
    members = audit_offers.members_of(audit)[drawn:to].tolist()
    Draw.objects.bulk_create(
        Draw(audit=audit, number=number, image_id=image_id, image_class_id=class_id)
        for number, (image_id, class_id, _) in enumerate(members, drawn + 1)
    )
    review(audit, audit.draws.filter(number__gt=drawn))


def review(audit: Audit, draws: QuerySet[Draw]) -> None:
    """Work the draws' states out afresh. Only for a running audit: once it has ended, its draws are a record."""
    labels, today = _labels(audit, draws), classes.by_id(audit.project)
    skips = Skip.objects.active().filter(image__in=draws.values("image")).order_by("-action")
    first_skips = dict(skips.values_list("image", "action"))
    for draw in draws:
        given = labels[draw.image_id]
        state, looks = _judge(draw, given, today[draw.image_class_id].pk, first_skips.get(draw.image_id))
        if (state, [look.pk for look in looks]) != (draw.state, draw.look_ids):
            draw.state = state
            draw.first_look, draw.second_look, draw.third_look = [*looks, None, None, None][:3]
            draw.save()


def overturned(audit: Audit, draws: QuerySet[Draw]) -> list[int]:
    """The numbers of the draws that agreed, but whose agreement has since been undone or corrected."""
    labels, today = _labels(audit, draws), classes.by_id(audit.project)

    def is_overturned(draw: Draw) -> bool:
        given, suggested = labels[draw.image_id], today[draw.image_class_id].pk
        agreeing = [label for label in given if label.pk in draw.look_ids and label.image_class_id == suggested]
        return any(look.action.undone for look in agreeing) or _is_corrected(given, suggested, max(draw.look_ids))

    return [draw.number for draw in draws.filter(state=State.AGREED).order_by("number") if is_overturned(draw)]


def _labels(audit: Audit, draws: QuerySet[Draw]) -> defaultdict[int, list[Label]]:
    """By image, people's labels since the freeze: oldest first, with the undone ones."""
    since = Label.objects.filter(origin__in=VOTING, image__in=draws.values("image"), action__gt=audit.last_action_id)
    labels = defaultdict(list)
    for label in since.select_related("action").order_by("pk"):
        labels[label.image_id].append(label)
    return labels


def _judge(draw: Draw, labels: Sequence[Label], suggested: int, skipped_in: int | None) -> tuple[State, list[Label]]:
    """The draw's state, and the looks that count for it."""
    is_doubted = draw.number % CHECK_EVERY == 0 or any(label.image_class_id != suggested for label in labels)
    looks: list[Label] = []
    standing = agreeing = 0
    for label in labels:
        if label.origin != Origin.HUMAN or label.action.kind == ActionKind.LABEL_FILE:
            continue
        if skipped_in and skipped_in < label.action_id:
            break
        agrees = label.image_class_id == suggested
        # Any disagreement counts, even if undone. After the first look, an agreement must be one that was asked for.
        if agrees and (label.action.undone or (standing and label.reason != Reason.SECOND_LOOK)):
            continue
        looks.append(label)
        standing += not label.action.undone
        agreeing += agrees
        if len(looks) - agreeing == MAJORITY:
            return State.WRONG, looks
        if agreeing == (MAJORITY if is_doubted else 1):
            return State.WRONG if _is_corrected(labels, suggested, label.pk) else State.AGREED, looks
    return State.SKIPPED if skipped_in else WAITING[standing], looks


def _is_corrected(labels: Sequence[Label], suggested: int, last_look: int) -> bool:
    later = (label for label in labels if label.pk > last_look and not (label.opinion or label.action.undone))
    return any(label.image_class_id != suggested for label in later)
