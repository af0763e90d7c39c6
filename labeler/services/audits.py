"""Running an audit: freezing its set, counting its draws in order, and certifying or giving up."""

from dataclasses import dataclass

import numpy as np
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Max
from django.utils import timezone

from labeler import sql
from labeler.errors import Refusal
from labeler.models.audits import AGAINST, WAITING, Audit, Draw, FrozenSet
from labeler.models.jobs import PENDING
from labeler.models.labels import Action, Label, Skip
from labeler.models.projects import ImageClass, Project
from labeler.models.queue import Lease
from labeler.sequential import Verdict
from labeler.services import (
    actions,
    audit_draws,
    audit_offers,
    certifying,
    logits,
    suggestions,
)

Status = Audit.Status
CERTIFY = "certify"  # The kind of the action that holds the certified labels.
LIVE = "SELECT id FROM labeler_audit WHERE project_id = %s AND status IN (%s, %s)"


@dataclass(frozen=True)
class Progress:
    verdict: Verdict
    drawn: int
    counted: int  # The settled draws before the first that is not.
    settled: int
    next_unseen: int | None
    second_looks_waiting: int


def running(project: Project) -> Audit | None:
    return project.audits.filter(status=Status.RUNNING).order_by("pk").first()


def start(
    *,
    project: Project,
    user: User | None,
    bound: float | None = None,
    only_class: ImageClass | None = None,
    share: float | None = None,
    seed: int | None = None,
) -> Audit:
    """Freeze what `audit_offers.offer` offers, and queue its first draws. Only a simulation gives a `seed`."""
    with transaction.atomic():
        _refuse_a_second(project)
        last_action_id = Action.objects.aggregate(last=Max("pk", default=0))["last"]
        snapshot = suggestions.current_snapshot(project)
        offer = audit_offers.offer(project, bound=bound, only_class=only_class, share=share)
        if snapshot is None or offer is None:
            raise Refusal(audit_offers.NOTHING)
        audit = project.audits.create(
            user=user,
            bound=offer.bound,
            only_class=only_class,
            size=offer.size,
            attempt=offer.attempt,
            last_action_id=last_action_id,
            suggester={
                "snapshot": snapshot.pk,
                "labels": snapshot.label_count,
                "specialist_share": snapshot.specialist_share,
                "sources": logits.sources(project),
                "backbone": project.backbone,
                "vote_space": project.vote_space,
                "neighbours": project.neighbours,
                "region": project.region,
            },
        )
        FrozenSet.objects.create(audit=audit, packed=np.random.default_rng(seed).permutation(offer.members).tobytes())
        _advance(audit)
    return audit


def progress(audit: Audit) -> Progress:
    states = list(audit.draws.order_by("number").values_list("state", flat=True))
    waiting = [number for number, state in enumerate(states, 1) if state in WAITING]
    wrong = [number for number, state in enumerate(states, 1) if state in AGAINST]
    unseen = [number for number in waiting if states[number - 1] == Draw.State.FIRST_LOOK]
    counted = waiting[0] - 1 if waiting else len(states)
    return Progress(
        verdict=audit.plan.verdict(wrong, counted),
        drawn=len(states),
        counted=counted,
        settled=len(states) - len(waiting),
        next_unseen=unseen[0] if unseen else None,
        second_looks_waiting=len(waiting) - len(unseen),
    )


def notice(*, action: Action) -> None:
    """Call it in the transaction that stores or undoes an action's labels or skips."""
    if action.kind == CERTIFY:
        if action.undone:
            Audit.objects.filter(certification=action, status=Status.PASSED).update(status=Status.UNDONE)
        return
    live_ids = [pk for (pk,) in sql.run(LIVE, [action.project_id, Status.RUNNING.value, Status.PASSED.value])]
    if not live_ids:
        return
    live = Audit.objects.filter(pk__in=live_ids, status__in=(Status.RUNNING, Status.PASSED))
    touched = Draw.objects.filter(image__in=action.labels.values("image").union(action.skips.values("image")))
    for audit in live.filter(pk__in=touched.values("audit")).order_by("pk").select_for_update():
        audit_draws.review(audit, touched.filter(audit=audit))
        _advance(audit)


@transaction.atomic
def stop(*, audit: Audit) -> None:
    """Give up. The attempt is spent, unless nobody was shown a draw: then the audit is forgotten."""
    _lock(audit, Status.RUNNING, "Only a running audit can be stopped.")
    drawn = audit.draws.values("image")
    since = {"image__in": drawn, "action__gt": audit.last_action_id}
    seen = Label.objects.filter(**since), Skip.objects.filter(**since), Lease.objects.filter(image__in=drawn)
    _finish(audit, Status.STOPPED)
    if not any(rows.exists() for rows in seen):
        Audit.objects.filter(pk=audit.pk).delete()


@transaction.atomic
def allow_same_person(*, audit: Audit) -> None:
    """For when the project's other people do not label. The certificate counts such looks."""
    _lock(audit, Status.RUNNING, "This audit has ended.")
    audit.same_person = True
    audit.save()
    audit_draws.review(audit, audit.draws.filter(state__in=WAITING))
    _advance(audit)


@transaction.atomic
def undo(*, audit: Audit) -> None:
    """Take the certified labels back. The draws' labels are people's, and stay."""
    _lock(audit, Status.PASSED, "Only a certificate that stands can be undone.")
    _withdraw(audit, Status.UNDONE)


@transaction.atomic
def redo(*, audit: Audit) -> None:
    """Certify again after an undo. If draws have changed meanwhile, the audit goes on from where they leave it."""
    _refuse_a_second(audit.project)
    _lock(audit, Status.UNDONE, "Only a certificate that was undone can be given again.")
    _set_status(audit, Status.RUNNING)
    audit_draws.review(audit, audit.draws.all())
    _advance(audit)


STEPS = {"stop": stop, "same-person": allow_same_person, "undo": undo, "redo": redo}


def _advance(audit: Audit) -> None:
    now = progress(audit)
    while now.verdict.outcome == "open" and now.drawn < now.verdict.draws:
        if audit.status == Status.PASSED:
            _withdraw(audit, Status.RUNNING)  # First, so that the new draws are unlabelled again.
        audit_draws.extend(audit, drawn=now.drawn, to=now.verdict.draws)
        now = progress(audit)
    if audit.status == Status.PASSED and now.verdict.outcome != "passed":
        _withdraw(audit, Status.RUNNING)

    if now.verdict.outcome == "open":
        audit_draws.ask_second_looks(audit, next_unseen=now.next_unseen)
    elif now.verdict.outcome == "failed":
        _finish(audit, Status.FAILED)
    elif audit.status == Status.RUNNING:
        _certify(audit)


def _certify(audit: Audit) -> None:
    audit.certification, _ = actions.begin(project=audit.project, user=audit.user, kind=CERTIFY)
    _finish(audit, Status.PASSED)
    certifying.begin(audit=audit)


def _withdraw(audit: Audit, status: Audit.Status) -> None:
    _set_status(audit, status)
    if audit.certification:
        actions.undo(action=audit.certification)


def _finish(audit: Audit, status: Audit.Status) -> None:
    audit_draws.withdraw_asks(audit.draws.all())
    _set_status(audit, status)


def _set_status(audit: Audit, status: Audit.Status) -> None:
    audit.status = status
    audit.finished = None if status == Status.RUNNING else timezone.now()
    audit.save()


def _lock(audit: Audit, status: Audit.Status, otherwise: str) -> None:
    audit.refresh_from_db(from_queryset=Audit.objects.select_for_update())
    if audit.status != status:
        raise Refusal(otherwise)


def _refuse_a_second(project: Project) -> None:
    Project.objects.select_for_update(no_key=True).get(pk=project.pk)
    if running(project):
        raise Refusal("An audit is running. Finish it or stop it first.")
    if project.jobs.filter(kind=certifying.KIND, status__in=PENDING).exists():
        raise Refusal("The last certificate's images are still being labelled. Wait for that.")
