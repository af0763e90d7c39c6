from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from labeler import video
from labeler.errors import Refusal
from labeler.services import attempts, image_imports, importing, pictures
from tests.support import factories
from tests.support.imports import drawn_number, notes, numbered_video, run_import, write, zipped


@pytest.mark.parametrize("container", ["mp4", "matroska", "avi"])
def test_stored_numbers_match_the_drawn_ones(project, tmp_path, container):
    run_import(project, write(tmp_path, {"a.mp4": numbered_video(100, container=container)}) / "a.mp4", every=7)
    images = list(project.images.order_by("pk"))
    assert [image.frame for image in images] == list(range(0, 100, 7))
    assert [drawn_number(pictures.read(image.sha256)) for image in images] == list(range(0, 100, 7))
    assert [image.seconds for image in images] == pytest.approx([n * 1001 / 30000 for n in range(0, 100, 7)], abs=0.002)


def test_a_rate_does_not_drift():
    frames = list(video.frames(BytesIO(numbered_video(1020)), per_second=1))
    assert [int(frame.seconds + 0.01) for frame in frames] == list(range(35))
    assert [frame.number for frame in frames[-2:]] == [989, 1019]
    assert all(drawn_number(frame.jpeg) == frame.number for frame in frames)


def test_a_rotated_video_comes_upright():
    plain, turned = (next(video.frames(BytesIO(numbered_video(1, first=3, rotation=angle)))) for angle in (0, 90))
    plain, turned = (np.asarray(Image.open(BytesIO(frame.jpeg))).astype(int) for frame in (plain, turned))
    assert np.abs(turned - np.rot90(plain)).mean() < 2


def test_two_videos_with_one_name_are_two_groups(project, tmp_path):
    videos = {"aligned/a.mp4": numbered_video(30), "not_aligned/a.mp4": numbered_video(30, first=30)}
    run_import(project, write(tmp_path, {"set.zip": zipped(videos)}) / "set.zip", every=10, folder_labels=True)
    rows = project.images.order_by("pk").values_list("group__name", "image_class__name")
    assert list(rows) == [("aligned/a.mp4", "aligned")] * 3 + [("not_aligned/a.mp4", "not_aligned")] * 3


def test_one_long_recording_yields_all_three_splits(project, tmp_path):
    write(tmp_path, {"a.mp4": numbered_video(600)})
    run_import(project, tmp_path)
    groups = list(project.images.order_by("frame").values_list("group", flat=True))
    assert set(project.images.values_list("split", flat=True)) == {"train", "val", "test"}
    assert groups == sorted(groups)
    assert run_import(project, tmp_path).result["added"] == 0


def test_a_damaged_video_gives_what_it_has_and_says_so(project, tmp_path):
    whole = numbered_video(300, container="matroska")
    job = run_import(project, write(tmp_path, {"cut.mkv": whole[: len(whole) // 2], "text.mp4": b"no video"}))
    assert 5 < project.images.count() < 15
    assert "cut short" in notes(job)["cut.mkv"]
    assert "not a video" in notes(job)["text.mp4"]


def test_a_playlist_opens_no_other_file(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path, {"other.mp4": numbered_video(3)}))
    with pytest.raises(Refusal, match="not a video"):
        list(video.frames(BytesIO(b"ffconcat version 1.0\nfile other.mp4\n")))


def test_an_import_resumes_within_a_video(project, tmp_path, monkeypatch):
    def check_until_full(importer, files, check=importing.Importer.check):
        if project.images.count() == 20:
            raise SystemExit
        return check(importer, files)

    job = image_imports.start(project=project, location=str(write(tmp_path, {"a.mp4": numbered_video(50)})), every=1)
    monkeypatch.setattr(importing, "BATCH_FILES", 10)
    monkeypatch.setattr(importing, "BATCH_SECONDS", 1000)
    with monkeypatch.context() as patch:
        patch.setattr(importing.Importer, "check", check_until_full)
        with pytest.raises(SystemExit):
            factories.run_jobs("files")
    attempts.worker_ended(worker=project.jobs.get(pk=job.pk).worker, crashed=True)
    factories.run_jobs("files")
    job.refresh_from_db()
    assert (job.result["added"], job.result["known"], project.images.count()) == (50, 0, 50)
