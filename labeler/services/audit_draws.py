"""What people's labels say of an audit's draws, and which looks the queue must still ask for."""

from collections import defaultdict
from collections.abc import Sequence

from django.db.models import QuerySet

from labeler.models.audits import Audit, Draw
from labeler.models.labels import UNLABELLED, VOTING, Label, Origin, Skip
from labeler.models.queue import Ask, Reason
from labeler.sequential import CHECK_EVERY
from labeler.services import audit_offers, bulk, classes, queue

State = Draw.State
LOOKS = (Reason.AUDIT, Reason.SECOND_LOOK)
FORGETTING = 25  # Draws that come between a person's two looks at one image, where there are so many left.


def extend(audit: Audit, *, drawn: int, to: int) -> None:
    members = audit_offers.members_of(audit)[drawn:to].tolist()
    Draw.objects.bulk_create(
        Draw(audit=audit, number=number, image_id=image_id, image_class_id=class_id)
        for number, (image_id, class_id, _) in enumerate(members, drawn + 1)
    )
    review(audit, audit.draws.filter(number__gt=drawn))


def review(audit: Audit, draws: QuerySet[Draw]) -> None:
    """Work the draws' states out afresh, and ask for the first looks that they lack."""
    since = {"image__in": draws.values("image"), "action__gt": audit.last_action_id}
    labels = defaultdict(list)
    for label in Label.objects.filter(origin__in=VOTING, **since).select_related("action").order_by("pk"):
        labels[label.image_id].append(label)
    skips = Skip.objects.filter(action__undone=None, **since).order_by("-action")
    first_skips = dict(skips.values_list("image", "action"))
    today = {pk: image_class.pk for pk, image_class in classes.by_id(audit.project).items()}

    unseen: list[Draw] = []
    labelled: list[Draw] = []
    for draw in draws.select_related("image").order_by("number"):
        before = (draw.state, draw.first_look_id, draw.second_look_id)
        _judge(draw, labels[draw.image_id], first_skips.get(draw.image_id), today)
        if (draw.state, draw.first_look_id, draw.second_look_id) != before:
            draw.save(update_fields=["state", "first_look", "second_look"])
        if draw.state == State.FIRST_LOOK:
            (unseen if draw.image.origin == UNLABELLED else labelled).append(draw)

    withdraw_asks(draws.exclude(state=State.SECOND_LOOK))
    for batch in bulk.batches(draw.image_id for draw in unseen):
        queue.ask(project=audit.project, image_ids=batch, reason=Reason.AUDIT)
    for draw in labelled:
        # Somebody labelled it with the suggestion in view, and the queue shows such an image only as a further look.
        seen_by = draw.image.label.action.user if draw.image.label else None
        other = seen_by if seen_by and _others_can_look(audit, seen_by.pk) else None
        queue.ask(project=audit.project, image_ids=[draw.image_id], reason=Reason.SECOND_LOOK, not_for=other)


def _judge(draw: Draw, labels: Sequence[Label], skipped_in: int | None, today: dict[int, int]) -> None:
    """`labels` are people's since the freeze, oldest first, with the undone ones: undo erases no disagreement."""
    against = [label for label in labels if today[label.image_class_id] != today[draw.image_class_id]]
    looks = [label for label in labels if label.origin == Origin.HUMAN and not label.action.undone]
    draw.first_look = first = looks[0] if looks else None
    draw.second_look = second = next((look for look in looks[1:] if look.reason == Reason.SECOND_LOOK), None)
    deciding = second if against or draw.number % CHECK_EVERY == 0 else first

    if skipped_in and (deciding is None or skipped_in < deciding.action_id):
        draw.state = State.SKIPPED
    elif deciding is None:
        draw.state = State.SECOND_LOOK if first else State.FIRST_LOOK
    else:
        changed = any(label.pk > deciding.pk and not label.opinion and not label.action.undone for label in against)
        seen_twice = sum(label.origin == Origin.HUMAN for label in against) > 1
        draw.state = State.WRONG if deciding in against or changed or seen_twice else State.AGREED


def ask_second_looks(audit: Audit, *, next_unseen: int | None) -> None:
    """`next_unseen` numbers the first draw that nobody has looked at."""
    waiting = audit.draws.filter(state=State.SECOND_LOOK)
    open_asks = Ask.objects.filter(image__in=waiting.values("image"), reason=Reason.SECOND_LOOK, answer=None)
    asked = dict(open_asks.values_list("image", "not_for"))
    for draw in waiting.select_related("first_look__action__user").order_by("number"):
        person = draw.first_look.action.user if draw.first_look else None
        not_for = person if person and _others_can_look(audit, person.pk) else None
        too_soon = not_for is None and next_unseen is not None and next_unseen <= draw.number + FORGETTING
        is_outdated = draw.image_id in asked and asked[draw.image_id] != (not_for and not_for.pk)
        if is_outdated or (draw.image_id not in asked and not too_soon):
            queue.ask(project=audit.project, image_ids=[draw.image_id], reason=Reason.SECOND_LOOK, not_for=not_for)


def withdraw_asks(draws: QuerySet[Draw]) -> None:
    Ask.objects.filter(image__in=draws.values("image"), reason__in=LOOKS).delete()


def _others_can_look(audit: Audit, user_id: int) -> bool:
    others = audit.project.memberships.filter(user__is_active=True).exclude(user=user_id)
    return not audit.same_person and others.exists()
