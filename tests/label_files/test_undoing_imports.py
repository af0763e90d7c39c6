"""Undoing one import takes nothing away that another also said."""

from operator import itemgetter

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect

from labeler.models import ActionKind, Label, Origin, Skip
from labeler.services.label_files import folder_labels
from labeler.services.labelling import actions, labels, questions, tags
from labeler.services.projects import class_changes, classes
from labeler.services.suggestions import refresh_inputs
from tests.support import factories
from tests.support.imports import notes, run_import, write
from tests.support.label_files import add_paths, export, exported_rows, labels_of, left_out, load, rolled_back

FIRST = "path,label\na.jpg,aligned\nb.jpg,not_aligned\n"
SECOND = f"{FIRST}c.jpg,aligned\n"


@pytest.fixture
def images(project):
    return add_paths(project, "a.jpg", "b.jpg", "c.jpg")


def undo(project, report):
    actions.undo(action=project.actions.get(pk=report.action))


def splits_of(project):
    return list(project.images.order_by("pk").values_list("split", flat=True))


def test_a_later_file_keeps_the_labels_that_it_repeated(project, images):
    first, second = load(project, FIRST), load(project, SECOND)
    assert (second.new, second.unchanged) == (1, 2)
    undo(project, first)
    assert labels_of(project) == {"a.jpg": "aligned", "b.jpg": "not_aligned", "c.jpg": "aligned"}
    undo(project, second)
    assert labels_of(project) == {}


def test_so_does_one_that_changed_nothing(project, images):
    first = load(project, SECOND)
    load(project, FIRST)
    undo(project, first)
    assert labels_of(project) == {"a.jpg": "aligned", "b.jpg": "not_aligned"}


def test_a_repeat_leaves_a_persons_label_as_it_is_and_outlasts_it(project, images, annotator):
    by_hand = factories.add_labels(project, images[:1], [0], user=annotator)
    load(project, FIRST)
    assert itemgetter("origin", "author")(exported_rows(project)[0]) == ("human", "annotator")
    actions.undo(action=by_hand)
    assert itemgetter("origin", "author")(exported_rows(project)[0]) == ("imported", "")


def test_an_export_that_came_back_does_not_outlive_the_certificate(project, images):
    certification = factories.add_labels(project, images, origin=Origin.CERTIFIED)
    load(project, export(project))
    actions.undo(action=certification)
    assert labels_of(project) == {}


def test_a_row_of_junk_is_named_and_never_comes_back(project, images):
    excluding, _ = actions.begin(project=project, user=None, kind=ActionKind.JUNK)
    Skip.objects.create(action=excluding, image=images[0], unsure=True)
    report = load(project, FIRST)
    assert (report.new, left_out(report)) == (1, [(2, "junk")])
    actions.undo(action=excluding)
    assert labels_of(project) == {"b.jpg": "not_aligned"}


def test_junk_in_a_class_folder_is_named_too(project, tmp_path):
    run_import(project, write(tmp_path, ["aligned/a.png", "aligned/b.png"]))
    excluding, _ = actions.begin(project=project, user=None, kind=ActionKind.JUNK)
    Skip.objects.create(action=excluding, image=project.images.get(path="aligned/a.png"), unsure=True)
    job = run_import(project, tmp_path, folder_labels=True)
    assert (job.result["labelled"], job.result["junk"], labels_of(project)) == (1, 1, {"aligned/b.png": "aligned"})
    assert "junk" in notes(job)["aligned/a.png"]


def test_the_same_file_counts_again_once_more_of_its_images_are_here(project):
    add_paths(project, "a.jpg")
    load(project, FIRST)
    assert load(project, FIRST).action is None
    by_hand = factories.add_labels(project, add_paths(project, "b.jpg"), [1])
    load(project, FIRST)
    actions.undo(action=by_hand)
    assert labels_of(project) == {"a.jpg": "aligned", "b.jpg": "not_aligned"}


def test_a_question_stays_open_when_a_repeat_takes_over(project, images, annotator):
    first = load(project, FIRST)
    load(project, SECOND)
    labels.label_image(project=project, user=annotator, role=1, image_id=images[0].pk, image_class=project.classes[1])
    undo(project, first)
    assert (questions.waiting(project), labels_of(project)["a.jpg"]) == ([images[0].pk], "aligned")


def test_a_repeat_follows_a_merge(project, images):
    [third] = classes.add(project=project, names=["third"])
    first = load(project, FIRST)
    load(project, SECOND)
    class_changes.merge(project=project, class_id=project.classes[1].pk, into_id=third.pk)
    undo(project, first)
    assert labels_of(project)["b.jpg"] == "third"


RICH = """path,label,origin,confidence,split,tags,author,note
a.jpg,aligned,,,test,night,first,glare
a.jpg,not_aligned,,,,,second,
b.jpg,aligned,suggested,0.8,val,,,
"""


def test_opinions_suggestions_tags_notes_and_splits_stay_too(project, images):
    def state():
        active = Label.objects.filter(action__undone=None).values_list("author", "opinion")
        others = refresh_inputs.imported_suggestions(project), questions.waiting(project), splits_of(project)
        return exported_rows(project), sorted(active), *others

    untouched = state()
    first = load(project, RICH)
    after = state()
    second = load(project, RICH, "again.csv")
    assert state() == after
    undo(project, first)
    assert state() == after
    undo(project, second)
    assert (state(), project.images.filter(tags__name="night").count()) == (untouched, 0)


def test_a_tag_that_a_file_repeats_outlasts_the_persons(project, images, annotator):
    by_hand = tags.tag_images(project=project, user=annotator, image_ids=[images[0].pk], name="night")
    load(project, RICH)
    actions.undo(action=by_hand)
    assert exported_rows(project)[0]["tags"] == "night"


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_two_files_that_place_one_clip_are_undone_in_either_order(project, order):
    frames = factories.add_images(project, 4)
    reports = [load(project, f"path,label,split\n{frame.path},aligned,test\n") for frame in frames[:2]]
    for index, expected in zip(order, ("test", "train"), strict=True):
        undo(project, reports[index])
        assert splits_of(project) == [expected] * 4
        assert project.groups.values_list("split", "scores").get() == (expected, True)
    assert not project.images.filter(split_given=True).exists()


def test_folders_and_files_do_not_undo_each_other(project, tmp_path):
    write(tmp_path, ["test/aligned/a.png", "val/not_aligned/b.png"])
    rows = "path,label,split\na.png,aligned,test\nb.png,not_aligned,val\n"
    run_import(project, tmp_path)
    first = load(project, rows)
    after = exported_rows(project)
    jobs = [run_import(project, tmp_path, folder_labels=True) for _ in range(2)]
    undo(project, first)
    folder_labels.undo(job=jobs[1])
    assert exported_rows(project) == after
    last = load(project, rows)
    folder_labels.undo(job=jobs[0])
    assert exported_rows(project) == after
    undo(project, last)
    assert (labels_of(project), splits_of(project)) == ({}, ["test", "val"])


SAID = st.dictionaries(st.integers(0, 2), st.integers(0, 1), min_size=1)
STEPS = st.lists(st.tuples(st.sampled_from(["file", "file", "hand", "undo"]), SAID, st.integers(0, 9)), max_size=10)


@settings(max_examples=40, phases=[Phase.generate, Phase.shrink])
@given(STEPS)
def test_an_image_has_the_class_of_the_newest_action_that_stands(project, images, steps):
    with rolled_back():
        active = []
        for number, (kind, said, choice) in enumerate(steps):
            named = {images[index].path: project.classes[place].name for index, place in said.items()}
            if kind == "file":
                text = "path,label\n" + "".join(f"{path},{name}\n" for path, name in named.items())
                active.append((load(project, text, f"{number}.csv", existing="replace").action, named))
            elif kind == "hand":
                active.append((factories.add_labels(project, [images[i] for i in said], said.values()).pk, named))
            elif active:
                actions.undo(action=project.actions.get(pk=active.pop(choice % len(active))[0]))
            assert labels_of(project) == {path: name for _, named in active for path, name in named.items()}


def test_the_page_takes_a_file_that_only_repeats_and_says_what_stays(web, browse, project, images, admin):
    load(project, SECOND, "monday.csv")
    page = browse(web, admin, "/p/mill/import-labels/")
    page.set_input_files("input[type=file]", {"name": "two.csv", "mimeType": "text/plain", "buffer": FIRST.encode()})
    expect(page.get_by_text("its rows would stay if an earlier import is undone")).to_be_visible()
    page.get_by_role("button", name="Import", exact=True).click()
    page.on("dialog", lambda dialog: dialog.accept())
    page.locator(".job", has_text="monday.csv").get_by_role("button", name="Undo").click()
    expect(page.locator(".notice.success")).to_contain_text("given again later: 2.")
    assert len(labels_of(project)) == 2
