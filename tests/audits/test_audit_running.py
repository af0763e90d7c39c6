from datetime import timedelta

import pytest
from django.db import IntegrityError
from django.utils import timezone

from labeler.models import ActionKind, Audit, Draw, Origin, Rejection, Role, Skip
from labeler.services.audits import audit_draws, audits, certificates
from labeler.services.labelling import actions, labels, questions, queue, queue_status
from labeler.services.projects import class_changes, classes
from station.errors import Refusal
from tests.support.auditing import answer_next, finish, label, start, suggested_images
from tests.support.factories import add_labels, add_suggestions, client_for, member

State, Status = Draw.State, Audit.Status


@pytest.fixture
def images(project):
    return suggested_images(project)


@pytest.fixture
def audit(project, images, reviewer, annotator):
    return start(project, reviewer)


def state_of(audit, image):
    return audit.draws.get(image=image).state


def certified(project):
    return project.images.filter(origin=Origin.CERTIFIED)


def test_a_clean_audit_certifies_the_rest_of_its_set(project, images, audit, annotator, reviewer):
    finish(audit, annotator, reviewer)
    record, progress = certificates.record(audit), audit_draws.progress(audit)
    assert (audit.status, audit.size, record.wrong) == (Status.PASSED, 380, 0)
    assert (progress.counted, record.checked, record.same_person) == (audit.stopping_rule.pass_at[0], 1, 0)
    assert (
        certificates.certified(audit)
        == certified(project).count()
        == 380 - project.images.filter(origin="human").count()
    )
    assert not certified(project).filter(pk__in=[image.pk for image in images[380:]]).exists()
    assert not project.queue_items.filter(answer=None).exists()


def test_a_bad_set_fails_and_certifies_nothing(project, audit, annotator, reviewer):
    finish(audit, annotator, reviewer, wrong=lambda image: image.pk % 3 == 0)
    assert audit.status == Status.FAILED
    assert not certified(project).exists()
    assert not project.queue_items.filter(answer=None).exists()


def test_later_suggestions_do_not_change_the_frozen_classes(project, images, audit, annotator, reviewer):
    add_suggestions(project, images, [1] * 400, [0.5] * 400)
    finish(audit, annotator, reviewer)
    assert all(image.image_class == project.classes[int(image.path[:-4]) % 2] for image in certified(project))
    assert certified(project).count() > 300


def test_an_unanswered_draw_holds_the_audit_back(project, audit, annotator, reviewer):
    [hard] = queue.next_images(project=project, user=member(project, Role.ANNOTATOR, "slow"), count=1)
    for turn in range(60):
        answer_next(project, (annotator, reviewer)[turn % 2])
    assert (audit_draws.progress(audit).counted, audits.running(project)) == (0, audit)
    label(project, annotator, hard)
    assert not audits.running(project)


def test_a_skipped_draw_counts_against_the_set_whoever_labels_it_later(project, audit, annotator, reviewer):
    [image] = queue.next_images(project=project, user=annotator, count=1)
    labels.skip_image(project=project, user=annotator, image_id=image.pk)
    label(project, reviewer, image)
    assert state_of(audit, image) == State.SKIPPED
    assert audit_draws.progress(audit).drawn == audit.stopping_rule.pass_at[1]


@pytest.mark.parametrize(
    ("answers", "state"),
    [([False], State.WRONG), ([True, False], State.WRONG), ([True, True], State.AGREED)],
)
def test_other_people_settle_a_disagreement_by_majority(project, audit, annotator, reviewer, admin, answers, state):
    image, _ = answer_next(project, annotator, agree=False)
    assert answer_next(project, annotator)[0] != image
    for person, agrees in zip((reviewer, admin), answers, strict=False):
        assert answer_next(project, person, agree=agrees)[0] == image
        assert image not in [answer_next(project, seen)[0] for seen in (annotator, reviewer)]
    assert (state_of(audit, image), certificates.record(audit).splits) == (state, len(answers) - 1)


@pytest.mark.parametrize(("third_agrees", "state"), [(True, State.AGREED), (False, State.WRONG)])
def test_a_third_annotation_settles_an_upset_agreement(project, audit, annotator, reviewer, admin, third_agrees, state):
    image = [answer_next(project, annotator)[0] for _ in range(20)][-1]
    assert answer_next(project, reviewer, agree=False)[0] == image
    assert state_of(audit, image) == State.THIRD_LOOK
    assert answer_next(project, admin, agree=third_agrees)[0] == image
    assert (state_of(audit, image), certificates.record(audit).upset) == (state, 1)


def test_of_two_people_either_takes_the_third_annotation_after_other_draws(project, audit, annotator, reviewer):
    image, _ = answer_next(project, annotator, agree=False)
    answer_next(project, reviewer)
    assert image not in [answer_next(project, annotator)[0] for _ in range(25)]
    finish(audit, annotator, reviewer)
    assert (state_of(audit, image), certificates.record(audit).same_person) == (State.AGREED, 1)


def test_a_person_alone_takes_the_second_annotation_some_draws_later(project, images, reviewer):
    audit = start(project, reviewer)
    image, _ = answer_next(project, reviewer, agree=False)
    assert [answer_next(project, reviewer)[0] for _ in range(26)].index(image) == 25
    finish(audit, reviewer)
    record = certificates.record(audit)
    assert (audit.status, record.overruled, record.same_person) == (Status.PASSED, 1, 3)


def first_step(person):
    return client_for(person).get("/api/projects/mill/overview/").json()["steps"][0]


def test_the_overview_names_an_absent_colleague_and_offers_the_way_out(project, audit, annotator, reviewer):
    for _ in range(audit.stopping_rule.pass_at[0]):
        answer_next(project, reviewer)
    step = first_step(reviewer)
    assert (step["kind"], step["title"]) == ("same_person", f"The audit waits for {annotator.username}")
    assert first_step(annotator)["title"] == "Label images"
    way_out = f"/p/mill/audits/{audit.pk}/same-person/"
    assert f'action="{way_out}"' in client_for(reviewer).get("/p/mill/").text
    client_for(reviewer).post(way_out)
    assert first_step(reviewer)["title"] == "Finish the audit"
    assert len(finish(audit, reviewer)) == 1


def test_an_annotator_hears_who_is_waited_for_and_that_reviewer_has_the_way_out(project, audit, annotator, reviewer):
    for _ in range(audit.stopping_rule.pass_at[0]):
        answer_next(project, annotator)
    assert first_step(annotator)["title"] == f"The audit waits for {reviewer.username}"
    steps = client_for(reviewer).get("/api/projects/mill/overview/").json()["steps"]
    assert [step["kind"] for step in steps[:2]] == ["label", "same_person"]


def test_the_overview_names_whoever_holds_the_last_draws(project, audit, annotator, reviewer):
    queue.next_images(project=project, user=annotator, count=audit.stopping_rule.pass_at[0])
    assert first_step(reviewer)["title"] == f"The audit waits for {annotator.username}"


@pytest.mark.parametrize("is_noticed", [True, False], ids=["today", "stored by 0.1.0"])
def test_a_question_closed_with_no_label_does_not_stall_it(project, audit, annotator, reviewer, is_noticed):
    draw = audit.draws.get(number=1)
    add_labels(project, [draw.image], [draw.image_class.position], origin=Origin.ACCEPTED, user=reviewer)
    answer_next(project, annotator, agree=False)
    if is_noticed:
        questions.rule(project=project, user=reviewer, image_id=draw.image_id, image_class=None)
    else:
        ruling, _ = actions.begin(project=project, user=reviewer, kind=ActionKind.RULING)
        Skip.objects.create(action=ruling, image=draw.image, unsure=True)
    finish(audit, annotator, reviewer)
    assert (audit.status, state_of(audit, draw.image)) == (Status.PASSED, State.SKIPPED)


def test_a_lease_that_a_review_overtook_does_not_hold_a_draw_back(project, audit, annotator, reviewer):
    [image] = queue.next_images(project=project, user=annotator, count=1)
    add_labels(project, [image], [audit.draws.get(number=1).image_class.position], origin=Origin.BULK, user=reviewer)
    assert answer_next(project, annotator)[0] == image


def test_a_blind_label_from_a_file_is_no_annotation(project, audit, reviewer):
    draw = audit.draws.get(number=1)
    action, _ = actions.begin(project=project, user=reviewer, kind=ActionKind.LABEL_FILE)
    labels.record(action=action, labels=[labels.NewLabel(draw.image_id, draw.image_class_id, Origin.HUMAN)])
    assert state_of(audit, draw.image) == State.FIRST_LOOK


def test_an_error_between_classes_that_were_then_merged_does_not_count(project, audit, annotator, reviewer):
    classes.add(project=project, names=["bent"])
    draw = audit.draws.get(number=1)
    for person in (annotator, reviewer):
        [image] = queue.next_images(project=project, user=person, count=1)
        labels.label_image(
            project=project, user=person, role=Role.ANNOTATOR, image_id=image.pk, image_class=project.classes[2]
        )
    assert state_of(audit, draw.image) == State.WRONG
    class_changes.merge(project=project, class_id=project.classes[2].pk, into_id=draw.image_class_id)
    finish(audit, annotator, reviewer)
    assert (audit.status, certificates.record(audit).wrong) == (Status.PASSED, 0)


def test_undo_does_not_erase_a_disagreement(project, audit, annotator):
    image, action = answer_next(project, annotator, agree=False)
    actions.undo(action=action)
    assert state_of(audit, image) == State.FIRST_LOOK
    assert answer_next(project, annotator)[0] == image
    assert state_of(audit, image) == State.SECOND_LOOK


def test_accepting_a_suggestion_is_no_blind_annotation(project, audit, annotator, reviewer):
    draw = audit.draws.get(number=1)
    add_labels(project, [draw.image], [draw.image_class.position], origin=Origin.ACCEPTED, user=reviewer)
    assert state_of(audit, draw.image) == State.FIRST_LOOK
    assert answer_next(project, reviewer)[0] != draw.image
    assert answer_next(project, annotator)[0] == draw.image
    assert state_of(audit, draw.image) == State.AGREED


def test_labels_from_before_the_freeze_never_count(project, images, reviewer):
    add_labels(project, images[:100])
    actions.undo(action=add_labels(project, images[100:]))
    audit = start(project, reviewer, share=1)
    assert (audit.size, audit_draws.progress(audit).settled) == (300, 0)


def test_certifying_leaves_peoples_decisions_alone(project, images, audit, annotator, reviewer):
    corrected, rejected = [image for image in images[:380:2] if not image.draws.exists()][:2]
    action = add_labels(project, [corrected], [1], origin=Origin.CORRECTED)
    Rejection.objects.create(action=action, image=rejected, image_class=project.classes[0])
    finish(audit, annotator, reviewer)
    assert audit.status == Status.PASSED
    assert not audit.certification.labels.filter(image__in=[corrected, rejected]).exists()


def test_a_certificate_is_undone_and_given_again_in_one_step(project, audit, annotator, reviewer):
    finish(audit, annotator, reviewer)
    before = set(certified(project))
    audits.undo(audit=audit)
    assert (audit.status, certified(project).count()) == (Status.UNDONE, 0)
    assert project.images.filter(origin=Origin.HUMAN).count() >= audit.stopping_rule.pass_at[0]
    audits.redo(audit=audit)
    assert (audit.status, set(certified(project))) == (Status.PASSED, before)
    actions.undo(action=audit.certification)
    assert project.audits.get().status == Status.UNDONE


def test_undo_on_the_label_page_cannot_withdraw_a_certificate(project, audit, annotator, reviewer):
    look = finish(audit, annotator, reviewer)[-1]
    reply = client_for(look.user).post("/api/projects/mill/undo/", {"key": look.key})
    assert (reply.status_code, f"Certificate {audit.pk} rests on that label" in reply.json()["detail"]) == (400, True)
    assert (project.audits.get().status, project.actions.exclude(undone=None).count()) == (Status.PASSED, 0)
    assert certified(project).count() > 300


def test_taking_a_skip_back_leaves_a_certificate_in_force(project, audit, annotator, reviewer):
    skipped = audit.draws.get(number=20).image
    labels.skip_image(project=project, user=annotator, image_id=skipped.pk)
    finish(audit, annotator, reviewer)
    assert queue_status.withdraw_skips(project=project, user=annotator) == 1
    assert (project.audits.get().status, state_of(audit, skipped)) == (Status.PASSED, State.SKIPPED)


def correct(audit, number, reviewer):
    draw = audit.draws.get(number=number)
    other = [1 - draw.image_class.position]
    return add_labels(audit.project, [draw.image], other, origin=Origin.CORRECTED, user=reviewer)


def test_correcting_a_draw_withdraws_the_certificate_and_a_new_audit_carries_on(project, audit, annotator, reviewer):
    finish(audit, annotator, reviewer)
    record = certificates.record(audit)
    correct(audit, 20, reviewer)
    assert (certified(project).count(), audits.running(project)) == (0, None)
    assert first_step(reviewer)["title"] == f"Certificate {audit.pk} was withdrawn"

    reply = client_for(reviewer).post(f"/p/mill/audits/{audit.pk}/redo/")
    later = audits.running(project)
    assert (reply.url, first_step(reviewer)["title"]) == (f"/p/mill/audits/{later.pk}/", "Finish the audit")
    assert len(finish(later, annotator, reviewer)) < audit.stopping_rule.pass_at[0]
    assert (later.status, audit_draws.progress(later).result[1:]) == (
        Status.PASSED,
        (audit.stopping_rule.pass_at[1], 1),
    )
    assert (later.attempt, later.created) == (1, audit.created)
    with pytest.raises(Refusal, match="carried this one on"):
        audits.redo(audit=audit)
    assert (audit.status, certificates.record(audit)) == (Status.WITHDRAWN, record)


@pytest.mark.parametrize(("number", "state"), [(1, State.SECOND_LOOK), (20, State.WRONG)])
def test_a_corrected_draw_gets_a_second_annotation_only_once(project, audit, annotator, reviewer, number, state):
    draw = audit.draws.get(number=number)
    while state_of(audit, draw.image) != State.AGREED:
        answer_next(project, reviewer if draw.image.labels.exists() else annotator)
    correct(audit, number, reviewer)
    assert state_of(audit, draw.image) == state


def test_a_certificate_comes_back_once_the_correction_is_undone(project, audit, annotator, reviewer):
    finish(audit, annotator, reviewer)
    actions.undo(action=correct(audit, 1, reviewer))
    audits.redo(audit=audit)
    assert (project.audits.get().status, certified(project).count() > 300) == (Status.PASSED, True)


def test_only_one_audit_runs(project, images, reviewer):
    first = start(project, reviewer, only_class=project.classes[0])
    finish(first, reviewer)
    second = start(project, reviewer, only_class=project.classes[1])
    correct(first, 1, reviewer)
    assert list(project.audits.filter(status=Status.RUNNING)) == [second]
    with pytest.raises(Refusal, match="An audit is running"):
        audits.redo(audit=first)
    with pytest.raises(IntegrityError):
        project.audits.update(status=Status.RUNNING)


@pytest.mark.parametrize(
    ("given", "lapsed", "attempt"), [("before", True, 1), ("before", False, 1), ("after", True, 1), ("after", False, 2)]
)
def test_only_a_draw_that_is_held_spends_the_attempt(project, images, annotator, reviewer, given, lapsed, attempt):
    if given == "before":
        queue.next_images(project=project, user=annotator, count=400)
    audit = start(project, reviewer)
    queue.next_images(project=project, user=annotator, count=3)
    if lapsed:
        project.leases.update(expires=timezone.now() - timedelta(seconds=1))
    audits.stop(audit=audit)
    assert start(project, reviewer).attempt == attempt


def test_a_review_of_a_drawn_image_spends_no_attempt(project, audit, reviewer):
    add_labels(project, [audit.draws.get(number=1).image], origin=Origin.ACCEPTED, user=reviewer)
    audits.stop(audit=audit)
    assert start(project, reviewer).attempt == 1


def test_a_retry_spends_the_confidence(project, audit, annotator, reviewer):
    answer_next(project, annotator)
    audits.stop(audit=audit)
    retry = start(project, reviewer, only_class=project.classes[0])
    assert retry.attempt == 2
    assert retry.stopping_rule.pass_at[0] > 1.5 * audit.stopping_rule.pass_at[0]


def test_an_audit_that_nobody_saw_costs_nothing(project, audit, reviewer):
    with pytest.raises(Refusal, match="An audit is running"):
        start(project, reviewer)
    audits.stop(audit=audit)
    assert not project.queue_items.exists()
    assert start(project, reviewer).attempt == 1


def test_one_class_is_certified_alone(project, images, reviewer):
    finish(start(project, reviewer, only_class=project.classes[0]), reviewer)
    assert set(certified(project).values_list("image_class", flat=True)) == {project.classes[0].pk}
    assert start(project, reviewer, only_class=project.classes[1]).attempt == 1
