"""Every earlier version's data folder and backup still open. tests/stored_data/make.py adds a version's."""

import csv
import json
import tarfile
from pathlib import Path

import pytest

from tests.support import setups
from tests.support.processes import command

VERSIONS = sorted(Path(__file__).with_name("stored_data").glob("*.tar.xz"))


def table(file):
    with file.open(encoding="utf-8-sig") as lines:
        return {row["path"]: row for row in csv.DictReader(lines)}


@pytest.mark.parametrize("way", ["in place", "from its backup"])
@pytest.mark.parametrize("version", VERSIONS, ids=lambda file: file.name.removesuffix(".tar.xz"))
def test_labels_suggestions_vectors_and_the_model_are_as_they_were(version, way, tmp_path):
    with tarfile.open(version) as archive:
        archive.extractall(tmp_path, filter="data")
    if way == "in place":
        env = setups.new_installation(tmp_path / "data", team=False)
    else:
        env = setups.new_installation(tmp_path / "restored")
        command("restore", tmp_path / "backups", env=env)

    def exported():
        command("export", "mill", "--output", tmp_path / "now.csv", "--with-suggestions", env=env)
        return table(tmp_path / "now.csv")

    then, now = table(tmp_path / "labels.csv"), exported()
    assert {row["origin"] for row in then.values()} == {"human", "suggested"}
    assert {path: {column: now[path][column] for column in row} for path, row in then.items()} == then

    verdicts = json.loads(command("predict", "mill", tmp_path / "new", "--json", env=env).stdout)["results"]
    for old, new in zip(json.loads((tmp_path / "verdicts.json").read_text()), verdicts, strict=True):
        assert (new["label"], new["trial"]) == (old["label"], False)
        assert new["confidence"] == pytest.approx(old["confidence"], abs=1e-3)

    command("suggest", "mill", env=env)  # From the stored vectors: no embed worker runs.
    assert {path: row["label"] for path, row in exported().items()} == {
        path: row["label"] for path, row in then.items()
    }
