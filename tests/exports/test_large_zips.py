import shutil
import subprocess
import sys
import tracemalloc
import zipfile
from io import BytesIO
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labeler.formats import zips
from labeler.formats.large_zips import LargeZip
from labeler.services.exports.archives import reading
from station.errors import Refusal

MEMBERS = st.dictionaries(st.text("aé검 .", min_size=1, max_size=5), st.tuples(st.binary(max_size=99), st.booleans()))


def written(members):
    return b"".join(zips.write(zips.Member(name, [data], packed) for name, (data, packed) in members.items()))


@settings(max_examples=60)
@given(MEMBERS, st.sampled_from([0, 20, zipfile.ZIP64_LIMIT]))
def test_it_reads_what_zipfile_wrote_also_as_zip64(members, limit):
    with zipfile.ZipFile(buffer := BytesIO(), "w") as plain, pytest.MonkeyPatch.context() as patch:
        for name, (data, packed) in members.items():
            plain.writestr(name, data, zipfile.ZIP_DEFLATED if packed else zipfile.ZIP_STORED)
        patch.setattr(zipfile, "ZIP64_LIMIT", limit)
        plain.close()
    for data in (buffer.getvalue(), written(members)):
        with LargeZip(BytesIO(data)) as large:
            assert {name: large.read(name) for name in members} == {name: data for name, (data, _) in members.items()}
            assert large.unpacked_size() == sum(len(data) for data, _ in members.values())


def pythons():
    """This one, and the other supported ones on the PATH. A version manager's shim may lead nowhere."""
    found = filter(None, (shutil.which(f"python3.{minor}") for minor in range(11, 20)))
    return [
        sys.executable,
        *(each for each in found if not subprocess.run([each, "-V"], capture_output=True).returncode),
    ]


def test_the_private_parts_of_zipfile_work_on_every_python_here():
    for python in pythons():
        command = [python, "-B", "-W", "error", "-m", "tests.exports.zip_round_trip"]
        done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
        assert (done.stderr, done.stdout) == ("", "This zip has 51 entries, and the limit is 50.\n"), python


def test_its_memory_does_not_grow_with_the_members():
    file = BytesIO(written({f"images/{number}": (b"x", False) for number in range(10_000)}))
    tracemalloc.start()
    try:
        with LargeZip(file) as large:
            assert large.read("images/9999") == b"x"
            assert tracemalloc.get_traced_memory()[1] < 500_000  # ZipFile takes 5 MB.
    finally:
        tracemalloc.stop()


def test_nor_does_the_memory_of_writing_one(tmp_path):
    tracemalloc.start()
    try:
        with (tmp_path / "large.zip").open("wb") as file:
            file.writelines(zips.write(zips.Member(f"검/{number}", [b"x"]) for number in range(5_000)))
        assert tracemalloc.get_traced_memory()[1] < 700_000  # ZipFile takes 2 MB.
    finally:
        tracemalloc.stop()
    with zipfile.ZipFile(tmp_path / "large.zip") as plain:
        assert (plain.namelist(), plain.testzip()) == ([f"검/{number}" for number in range(5_000)], None)


@settings(max_examples=200)
@given(st.integers(0, 999), st.integers(0, 255), st.booleans())
def test_a_damaged_zip_is_refused_in_words(place, value, cut):
    data = bytearray(written({reading.MANIFEST: (b"{}", True), "b": (b"b", False)}))
    data[place % len(data)] = value
    with pytest.raises(Refusal), reading.opened(BytesIO(data[: place % len(data)] if cut else data)):
        pass
