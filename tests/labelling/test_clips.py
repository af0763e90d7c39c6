import pytest
from hypothesis import given
from hypothesis import strategies as st

from labeler.models import Image, Origin
from labeler.services.projects import classes
from tests.support import factories
from tests.support.grids import API, current, ids, listed

ALIGNED, NOT_ALIGNED = ("aligned", "bulk"), ("not_aligned", "bulk")


@pytest.fixture
def images(project):
    return factories.add_images(project, 12, clip_length=6)


@pytest.fixture
def client(reviewer):
    return factories.client_for(reviewer)


def mark(client, images, marks, **more):
    rows = [{"image": images[index].pk, "label": label} for index, label in marks.items()]
    return client.post(f"{API}clips/{images[0].group_id}/", {"marks": rows, **more})


def test_one_mark_labels_both_runs_of_its_clip_and_is_undone_whole(client, images):
    reply = mark(client, images, {0: "not_aligned", 4: "aligned"}).json()
    assert current(images) == [NOT_ALIGNED] * 4 + [ALIGNED] * 2 + [None] * 6
    client.post(API + "undo/", {"action": reply["action"]})
    assert current(images) == [None] * 12


@given(marks=st.dictionaries(st.integers(0, 5), st.sampled_from(["aligned", "not_aligned", "empty"]), min_size=1))
def test_each_frame_takes_the_last_mark_at_or_before_it(project, client, images, marks):
    if len(project.classes) == 2:
        classes.add(project=project, names=["empty"])
    reply = mark(client, images, marks).json()
    started = [[index for index in marks if index <= frame] for frame in range(6)]
    assert current(images[:6]) == [(marks[max(starts)], "bulk") if starts else None for starts in started]
    client.post(API + "undo/", {"action": reply["action"]})


def test_a_run_replaces_runs_but_not_peoples_own_labels(project, client, images):
    for index, origin in enumerate([Origin.HUMAN, Origin.CORRECTED, Origin.BULK, Origin.CERTIFIED]):
        factories.add_labels(project, [images[index]], [1], origin=origin)
    factories.add_labels(project, [images[4]], [0])
    assert mark(client, images, {0: "aligned"}).json()["left_alone"] == ids(images[:2])
    kept = [("not_aligned", "human"), ("not_aligned", "corrected")]
    assert current(images[:6]) == [*kept, ALIGNED, ALIGNED, ("aligned", "human"), ALIGNED]


def test_frames_go_by_number_not_by_import_order(client, images):
    Image.objects.filter(pk=images[0].pk).update(frame=10)
    assert ids(client.get(f"{API}clips/{images[0].group_id}/").json()["frames"]) == ids([*images[1:6], images[0]])
    mark(client, images, {4: "aligned"}, last=images[5].pk)
    assert current(images[:6]) == [None] * 4 + [ALIGNED] * 2


def test_marks_outside_the_clip_or_the_run_are_refused(client, images):
    assert "not a frame of this clip" in mark(client, images, {7: "aligned"}).json()["detail"]
    assert "beyond the last" in mark(client, images, {4: "aligned"}, last=images[2].pk).json()["detail"]
    assert current(images) == [None] * 12


def test_lists_clips_with_their_progress(project, client, images):
    Image.objects.filter(pk__in=ids(factories.add_images(project, 2, clip_length=6))).update(frame=None)
    factories.add_labels(project, images[:7])
    rows = [(clip["name"], clip["labelled"], clip["frame_count"]) for clip in listed(client, "clips/")]
    assert rows == [("clip0", 6, 6), ("clip1", 1, 6)]
    assert [clip["name"] for clip in listed(client, "clips/", unfinished=True)] == ["clip1"]
