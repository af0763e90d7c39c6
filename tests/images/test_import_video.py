import re
from functools import cache
from io import BytesIO

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from labeler.services.common import pictures
from labeler.services.images import image_imports, importing
from labeler.services.jobs import attempts
from station import video
from station.errors import Refusal
from tests.support import factories
from tests.support.imports import drawn_number, notes, numbered_video, ramp, run_import, write, zipped


def read(data):
    """Every frame, and what is said to be wrong."""
    frames = []
    try:
        frames.extend(video.frames(BytesIO(data), every=1))
    except Refusal as refusal:
        return frames, str(refusal)
    return frames, ""


@cache
def sixty_frames(container, codec):
    return numbered_video(60, container=container, codec=codec)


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
    assert all(drawn_number(frame.data) == frame.number for frame in frames)


@pytest.mark.parametrize("angle", [0, 90, 180, 270])
@pytest.mark.parametrize(("left_right", "top_bottom"), [(False, False), (True, False), (False, True)])
def test_a_turned_or_mirrored_video_comes_as_a_player_shows_it(angle, left_right, top_bottom):
    plain, turned = (
        np.asarray(Image.open(BytesIO(read(numbered_video(1, first=3, turn=turn))[0][0].data))).astype(int)
        for turn in ((), (angle, left_right, top_bottom))
    )
    expected = np.rot90(plain, angle // 90)[:: -1 if top_bottom else 1, :: -1 if left_right else 1]
    assert np.abs(turned - expected).mean() < 2


def test_a_title_that_is_not_utf8_does_no_harm():
    data = numbered_video(3, container="matroska")
    assert b"Lavf" in data
    frames, fault = read(data.replace(b"Lavf", b"Lav\xe9"))
    assert (len(frames), fault) == (3, "")


@pytest.mark.parametrize(
    ("name", "container", "codec"),
    [
        ("a.ts", "mpegts", "libx264"),
        ("a.h265", "hevc", "libx265"),
        ("a.264", "h264", "libx264"),
        ("a.mxf", "mxf", "mpeg2video"),
    ],
)
def test_a_cameras_recording_gives_its_frames(project, tmp_path, name, container, codec):
    data = numbered_video(31, container=container, codec=codec, rate=30)
    job = run_import(project, write(tmp_path, {name: data}))
    images = project.images.order_by("pk")
    assert [(image.frame, drawn_number(pictures.read(image.sha256))) for image in images] == [
        (0, 0),
        (15, 15),
        (30, 30),
    ]
    assert not notes(job)


@pytest.mark.parametrize(
    ("container", "codec"), [("mp4", "libx264"), ("matroska", "libx264"), ("mp4", "libx265"), ("mp4", "mpeg4")]
)
@given(index=st.integers(1, 59))
def test_a_damaged_packet_costs_only_the_frames_around_it(container, codec, index):
    data = bytearray(whole := sixty_frames(container, codec))
    with av.open(BytesIO(whole)) as opened:
        packet = list(opened.demux())[index]
    place = data.index(bytes(packet), packet.pos)
    data[place : place + packet.size] = b"\xff" * packet.size
    sound = {frame.number: frame for frame in read(whole)[0]}

    frames, fault = read(data)
    assert [frame for frame in frames if frame != sound[frame.number]] == []
    assert 60 - 2 * 12 - 4 <= len(frames) < 60
    assert f"left out: {min(sound.keys() - {frame.number for frame in frames})}" in fault


def test_recordings_that_were_joined_keep_their_numbers():
    whole = sixty_frames("mpegts", "libx264")
    frames, _ = read(whole * 3)
    assert [drawn_number(frame.data) for frame in frames] == [frame.number % 60 for frame in frames]
    assert frames[-1].number == 179


def test_a_stream_that_lost_some_bytes_gives_no_smeared_frame():
    whole = sixty_frames("mpegts", "libx264")
    middle = len(whole) // 188 // 2 * 188
    sound = read(whole)[0]
    frames, fault = read(whole[:middle] + whole[middle + 4 * 188 :])
    assert all(frame.data == sound[frame.number].data for frame in frames)
    assert frames[-1].number == 59
    assert "left out" in fault


@pytest.mark.parametrize(
    ("container", "codec"), [("mp4", "mpeg4"), ("matroska", "mpeg4"), ("avi", "flv"), ("flv", "flv"), ("asf", "wmv2")]
)
def test_a_held_last_frame_is_not_cut_short_but_half_a_file_is(container, codec):
    frames, fault = read(data := numbered_video(90, container=container, codec=codec, hold=150))
    assert (len(frames), fault) == (90, "")
    assert re.search("cut short|not a video", read(data[: len(data) // 2])[1])


@pytest.mark.parametrize(("stored", "given"), [("gray16le", "gray16le"), ("gbrp16le", "rgb48le")])
def test_12_bits_in_a_16_bit_video_keep_their_contrast(project, tmp_path, stored, given):
    with av.open(tmp_path / "a.mkv", "w") as recording:
        stream = recording.add_stream("ffv1", rate=25, width=256, height=16, pix_fmt=stored)
        for top in (1023, 4095):
            samples = ramp(top) if given == stored else np.dstack([ramp(top)] * 3)
            recording.mux(stream.encode(av.VideoFrame.from_ndarray(samples, given)))
        recording.mux(stream.encode())
    run_import(project, tmp_path, every=1)
    dark, bright = (pictures.pixels(project, image, size=None, region=None) for image in project.images.order_by("pk"))
    assert np.asarray(bright)[0, :, 1].tolist() == list(range(256))
    assert np.asarray(dark).max() == 64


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
