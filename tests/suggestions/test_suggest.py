from collections import namedtuple

import numpy as np
import pytest

from labeler.models import ActionKind, ImportedSuggestion, Origin, Reason, Rejection, SuggestionBlock
from labeler.services.labelling import actions, labels, queue
from labeler.services.projects import projects
from labeler.services.suggestions import snapshots, suggestions
from tests.support import factories
from tests.support.features import add_vectors
from tests.support.unknowns import refresh

Row = namedtuple("Row", "image_class_id confidence votes cosine neighbours")


def suggested(project):
    pending = suggestions.pending(project).by_image()
    return {pk: Row(*made, *suggestions.vote_behind(project, pk)) for pk, made in pending.items()}


def stored_count():
    return sum(len(block.packed) for block in SuggestionBlock.objects.all()) // suggestions.SUGGESTION.itemsize


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(snapshots, "BLOCK", 32)


def decide(model, project, image, class_index, **fields):
    action, _ = actions.begin(project=project, user=None, kind=ActionKind.REVIEW)
    model.objects.create(action=action, image=image, image_class=project.classes[class_index], **fields)
    return action


@pytest.fixture
def images(project):
    images = factories.add_images(project, 120)
    add_vectors(project, images)
    return images


def test_labels_bring_a_suggestion_for_every_other_image(project, images):
    factories.add_labels(project, images[:40])
    factories.run_jobs("suggest")

    found = suggested(project)
    assert [found[image.pk].image_class_id for image in images[40:]] == [each.pk for each in project.classes] * 40
    assert stored_count() == 80


def test_a_suggestion_shows_the_labels_that_voted(project, images):
    factories.add_labels(project, images[:40])
    refresh(project)

    classes = dict(project.images.exclude(label=None).values_list("pk", "image_class"))
    for row in suggested(project).values():
        near = row.neighbours
        agreeing = [each.cosine for each in near if each.image_class_id == row.image_class_id]
        assert [classes[each.image_id] for each in near] == [each.image_class_id for each in near]
        assert (len(near), row.votes, row.cosine) == (5, len(agreeing), pytest.approx(np.mean(agreeing), abs=1e-5))


@pytest.mark.parametrize("space", ["learned", "plain"])
@pytest.mark.parametrize("classes", [[0], [0, 1], [1, 1, 1]])
def test_the_first_labels_suggest_without_being_sure(project, images, classes, space):
    projects.change_settings(project=project, vote_space=space)
    factories.add_labels(project, images[: len(classes)], classes)

    assert refresh(project)["suggested"] == 120 - len(classes)
    assert max(row.confidence for row in suggested(project).values()) < 0.9


def test_k_is_settable(project, images):
    projects.change_settings(project=project, vote_space="plain", neighbours=3)
    factories.add_labels(project, images[:40])
    refresh(project)

    assert {len(row.neighbours) for row in suggested(project).values()} == {3}


def test_certified_labels_do_not_vote(project, images):
    factories.add_labels(project, images[:10])
    factories.add_labels(project, images[10:100], origin=Origin.CERTIFIED)

    result = refresh(project)
    assert (result["label_count"], result["suggested"]) == (10, 20)


def test_only_the_newest_snapshot_keeps_its_rows(project, images):
    for start in (0, 20):
        factories.add_labels(project, images[start : start + 20])
        refresh(project)

    assert list(project.snapshots.order_by("pk").values_list("label_count", "current")) == [(20, False), (40, True)]
    assert stored_count() == 80


def test_a_label_given_during_a_refresh_stands(project, images, monkeypatch):
    factories.add_labels(project, images[:40])
    draft = snapshots.draft

    def label_then_draft(**arguments):
        monkeypatch.undo()
        factories.add_labels(project, [images[50]], [1])
        return draft(**arguments)

    monkeypatch.setattr(snapshots, "draft", label_then_draft)
    refresh(project)

    assert images[50].pk not in suggested(project)
    assert project.images.get(pk=images[50].pk).image_class == project.classes[1]


def test_a_rejected_class_is_not_offered_again(project, images):
    factories.add_labels(project, images[:40])
    decide(Rejection, project, images[50], 0)
    refresh(project)
    assert suggested(project)[images[50].pk].image_class_id == project.classes[1].pk

    second = decide(Rejection, project, images[50], 1)
    refresh(project)
    assert suggestions.vote_behind(project, images[50].pk) is None

    actions.undo(action=second)
    refresh(project)
    assert images[50].pk in suggested(project)


def test_suggestions_from_a_file_need_no_labels_or_vectors(project):
    first, second, third = factories.add_images(project, 3)
    decide(ImportedSuggestion, project, first, 1, confidence=0.75)
    decide(ImportedSuggestion, project, second, 0)
    decide(Rejection, project, second, 0)
    actions.undo(action=decide(ImportedSuggestion, project, third, 0))

    assert refresh(project)["estimated_error"] is None
    assert suggested(project) == {first.pk: (project.classes[1].pk, 0.75, 0, 0, [])}


def test_a_file_gives_way_once_the_vote_is_sure(project, images):
    decide(ImportedSuggestion, project, images[100], 1, confidence=0.99)
    factories.add_labels(project, images[:1])
    refresh(project)
    assert suggested(project)[images[100].pk].image_class_id == project.classes[1].pk

    factories.add_labels(project, images[:80])
    refresh(project)
    assert suggested(project)[images[100].pk].image_class_id == project.classes[0].pk


def test_a_wrong_label_is_disputed_and_left_as_it_is(project, images):
    factories.add_labels(project, images[:80])
    factories.add_labels(project, [images[6]], [1])
    refresh(project)

    first = suggestions.current_snapshot(project).disputes.order_by("-doubt").first()
    assert (first.label.image_id, first.likeliest_class) == (images[6].pk, project.classes[0])
    assert project.images.get(pk=images[6].pk).image_class == project.classes[1]


def test_the_queue_is_filled_before_any_label(project, images, annotator):
    refresh(project)

    queue.next_images(project=project, user=annotator, count=20)
    assert sorted(project.leases.values_list("reason", flat=True)) == [Reason.ACTIVE] * 18 + [Reason.RANDOM] * 2


def test_every_tenth_image_is_a_random_draw_however_often_it_refreshes(project, images, annotator):
    for _ in range(4):
        refresh(project)
        for image in queue.next_images(project=project, user=annotator, count=3):
            image_class = project.classes[images.index(image) % 2]
            labels.label_image(project=project, user=annotator, role=1, image_id=image.pk, image_class=image_class)

    assert project.images.filter(label__reason=Reason.RANDOM).count() == 1


def test_a_skipped_image_is_not_queued_again(project, images, annotator):
    refresh(project)
    (image,) = queue.next_images(project=project, user=annotator, count=1)
    labels.skip_image(project=project, user=annotator, image_id=image.pk)
    refresh(project)

    assert project.queue_items.exists()
    assert not project.queue_items.filter(image=image).exists()


@pytest.mark.parametrize("order", ["random", "file"])
def test_other_queue_orders_get_no_queue_items(project, images, order):
    projects.change_settings(project=project, queue_order=order)
    refresh(project)

    assert not project.queue_items.exists()


def test_images_without_vectors_wait_their_turn(project, images):
    later = factories.add_images(project, 10)
    factories.add_labels(project, images[:20] + later[:4])

    result = refresh(project)
    assert (result["label_count"], result["suggested"]) == (20, 100)


def test_a_project_with_every_image_labelled_refreshes(project, images):
    factories.add_labels(project, images, [0] * len(images))

    assert refresh(project)["suggested"] == 0
