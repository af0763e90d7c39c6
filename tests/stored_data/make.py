"""Adds this version's data folder, and a backup of it, to those that every later version must open.

    python -m tests.stored_data.make

Run it once for each release, and never replace an earlier file. The frames and their labels are synthetic.
"""

import json
import shutil
import sqlite3
import tarfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import workbench  # isort: skip

from django.conf import settings
from django.db import connection

from labeler import VERSION
from labeler.models.people import Role
from labeler.services import encodings, projects, releases
from labeler.services.backups import writing
from mlworker.ml import presets
from tests.support import factories, processes, training

FULL_RECIPE = presets.recipe_for


def small_recipe(options, *, label_count):
    """MobileNetV2's first two stages, so that the model is under 100 kB."""
    return replace(FULL_RECIPE(options, label_count=label_count), frozen_stages=0, last_stage=1)


def write_answers(folder):
    """What a data folder must go on giving."""
    processes.command("export", "mill", "--output", folder / "labels.csv", "--with-suggestions")
    (folder / "new").mkdir()
    for number in range(100, 104):
        (folder / "new" / f"{number}.jpg").write_bytes(factories.picture(number))
    verdicts = json.loads(processes.command("predict", "mill", folder / "new", "--json").stdout)["results"]
    (folder / "verdicts.json").write_text(json.dumps(verdicts))


def main():
    presets.recipe_for = small_recipe
    workbench.migrate()
    project = projects.create_project(slug="mill")
    admin = factories.member(project, Role.ADMIN)
    factories.add_labels(project, factories.add_images(project, 48)[:40], user=admin)
    encodings.embed(project=project)
    factories.run_jobs("embed")
    workbench.refresh(project)
    releases.release(model=training.trained_model(project, epochs=12, learning_rate=0.005), user=admin)
    project.jobs.filter(finished=None).delete()

    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_answers(folder)
        writing.back_up(folder / "backups")
        shutil.copytree(settings.MEDIA_ROOT, folder / "data" / "files")
        connection.cursor().execute("VACUUM INTO %s", [str(database := folder / "data" / "plumbline.sqlite3")])
        with closing(sqlite3.connect(database)) as copy:
            copy.execute("PRAGMA journal_mode=WAL")  # As the original has it.
        with tarfile.open(Path(__file__).with_name(f"{VERSION}.tar.xz"), "x:xz") as archive:
            archive.add(folder, ".")


if __name__ == "__main__":
    main()
