import pytest

from labeler.errors import Refusal
from labeler.models.audits import Audit, Draw
from labeler.models.labels import Origin, Rejection
from labeler.models.people import Role
from labeler.services import actions, audits, certificates, labels, queue
from tests.support.auditing import answer_next, finish, label, start, suggested_images
from tests.support.factories import add_labels, add_suggestions, member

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
    record = certificates.record(audit)
    assert (audit.status, audit.size, record.wrong) == (Status.PASSED, 380, 0)
    assert (record.progress.counted, record.checked, record.same_person) == (audit.plan.pass_at[0], 1, 0)
    assert record.certified == certified(project).count() == 380 - project.images.filter(origin="human").count()
    assert not certified(project).filter(pk__in=[image.pk for image in images[380:]]).exists()
    assert not project.asks.filter(answer=None).exists()


def test_a_bad_set_fails_and_certifies_nothing(project, audit, annotator, reviewer):
    finish(audit, annotator, reviewer, wrong=lambda image: image.pk % 3 == 0)
    assert audit.status == Status.FAILED
    assert not certified(project).exists()
    assert not project.asks.filter(answer=None).exists()


def test_later_suggestions_do_not_change_the_frozen_classes(project, images, audit, annotator, reviewer):
    add_suggestions(project, images, [1] * 400, [0.5] * 400)
    finish(audit, annotator, reviewer)
    assert all(image.image_class == project.classes[int(image.path[:-4]) % 2] for image in certified(project))
    assert certified(project).count() > 300


def test_an_unanswered_draw_holds_the_audit_back(project, audit, annotator, reviewer):
    [hard] = queue.next_images(project=project, user=member(project, Role.ANNOTATOR, "slow"), count=1)
    for turn in range(60):
        answer_next(project, (annotator, reviewer)[turn % 2])
    assert (audits.progress(audit).counted, audits.running(project)) == (0, audit)
    label(project, annotator, hard)
    assert not audits.running(project)


def test_a_skipped_draw_counts_against_the_set_whoever_labels_it_later(project, audit, annotator, reviewer):
    [image] = queue.next_images(project=project, user=annotator, count=1)
    labels.skip_image(project=project, user=annotator, image_id=image.pk)
    label(project, reviewer, image)
    assert state_of(audit, image) == State.SKIPPED
    assert audits.progress(audit).drawn == audit.plan.pass_at[1]


@pytest.mark.parametrize(("second_agrees", "state"), [(True, State.AGREED), (False, State.WRONG)])
def test_another_person_settles_a_disagreement(project, audit, annotator, reviewer, second_agrees, state):
    image, _ = answer_next(project, annotator, agree=False)
    assert answer_next(project, annotator)[0] != image
    assert answer_next(project, reviewer, agree=second_agrees)[0] == image
    assert state_of(audit, image) == state


def test_a_second_look_can_upset_an_agreement(project, audit, annotator, reviewer):
    image = [answer_next(project, annotator)[0] for _ in range(20)][-1]
    assert answer_next(project, reviewer, agree=False)[0] == image
    assert (state_of(audit, image), certificates.record(audit).upset) == (State.WRONG, 1)


def test_a_person_alone_takes_the_second_look_some_draws_later(project, images, reviewer):
    audit = start(project, reviewer)
    image, _ = answer_next(project, reviewer, agree=False)
    assert [answer_next(project, reviewer)[0] for _ in range(26)].index(image) == 25
    finish(audit, reviewer)
    record = certificates.record(audit)
    assert (audit.status, record.overruled, record.same_person) == (Status.PASSED, 1, 2)


def test_an_absent_colleague_need_not_stall_it(project, audit, annotator):
    for _ in range(audit.plan.pass_at[0]):
        answer_next(project, annotator)
    assert audits.progress(audit).second_looks_waiting == 1
    audits.allow_same_person(audit=audit)
    assert len(finish(audit, annotator)) == 1


def test_undo_does_not_erase_a_disagreement(project, audit, annotator):
    image, action = answer_next(project, annotator, agree=False)
    actions.undo(action=action)
    assert state_of(audit, image) == State.FIRST_LOOK
    assert answer_next(project, annotator)[0] == image
    assert state_of(audit, image) == State.SECOND_LOOK


def test_accepting_a_suggestion_is_no_blind_look(project, audit, annotator, reviewer):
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
    assert (audit.size, audits.progress(audit).settled) == (300, 0)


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
    assert project.images.filter(origin=Origin.HUMAN).count() >= audit.plan.pass_at[0]
    audits.redo(audit=audit)
    assert (audit.status, set(certified(project))) == (Status.PASSED, before)
    actions.undo(action=audit.certification)
    assert project.audits.get().status == Status.UNDONE


def test_undoing_a_draw_withdraws_the_certificate_until_it_is_answered(project, audit, annotator, reviewer):
    actions.undo(action=finish(audit, annotator, reviewer)[0])
    assert (audits.running(project), certified(project).count()) == (audit, 0)
    assert len(finish(audit, annotator)) == 1
    assert certified(project).count() > 300


def test_changing_a_draw_withdraws_the_certificate_and_draws_more(project, audit, annotator, reviewer):
    finish(audit, annotator, reviewer)
    draw = audit.draws.get(number=20)
    add_labels(project, [draw.image], [1 - draw.image_class.position], origin=Origin.CORRECTED, user=reviewer)
    assert not certified(project).exists()
    finish(audit, annotator, reviewer)
    assert (audit.status, audits.progress(audit).verdict[1:]) == (Status.PASSED, (audit.plan.pass_at[1], 1))


def test_a_retry_spends_the_confidence(project, audit, annotator, reviewer):
    answer_next(project, annotator)
    audits.stop(audit=audit)
    retry = start(project, reviewer, only_class=project.classes[0])
    assert retry.attempt == 2
    assert retry.plan.pass_at[0] > 1.5 * audit.plan.pass_at[0]


def test_an_audit_that_nobody_saw_costs_nothing(project, audit, reviewer):
    with pytest.raises(Refusal, match="An audit is running"):
        start(project, reviewer)
    audits.stop(audit=audit)
    assert not project.asks.exists()
    assert start(project, reviewer).attempt == 1


def test_one_class_is_certified_alone(project, images, reviewer):
    finish(start(project, reviewer, only_class=project.classes[0]), reviewer)
    assert set(certified(project).values_list("image_class", flat=True)) == {project.classes[0].pk}
    assert start(project, reviewer, only_class=project.classes[1]).attempt == 1
