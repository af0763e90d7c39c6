"""Back up while people label, restore to both set-ups, compare what they export, and delete the project.

python -m benchmarks.backups [--images N]

3,000 synthetic mill frames, with their vectors. Further image rows, up to --images, share those frames' files.
"""

import argparse
import json
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, sleep

from benchmarks import harness  # isort: skip

from django.db import transaction

from benchmarks import datasets
from labeler.models.images import Image, random_place
from labeler.services import bulk
from tests.support import setups
from tests.support.faults import crowd
from tests.support.processes import WebServer, command

FRAMES = 3_000
COPIED = ("project_id", "sha256", "width", "height", "group_id", "split", "split_given", "origin")


def timed(title, *arguments, env=None):
    began = perf_counter()
    result = json.loads(command(*arguments, "--json", env=env).stdout)
    counts = ", ".join(f"{name} {value:,}" for name, value in result.items() if isinstance(value, int))
    print(f"{title:<36}{perf_counter() - began:>6.1f} s  {counts}", flush=True)


def exported(folder, env=None):
    command("export", "mill", "--output", folder / "labels.csv", env=env)
    return (folder / "labels.csv").read_bytes()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=100_000)
    options = parser.parse_args()
    project = harness.mill_project(dataset := datasets.mill_frames(datasets.TUNING_SEED, FRAMES))
    harness.finish_embedding(project, dataset)
    copies = zip(range(FRAMES, options.images), cycle(project.images.values_list(*COPIED)), strict=False)
    with transaction.atomic():
        rows = ((f"copies/{number}.jpg", random_place(), *row) for number, row in copies)
        bulk.insert(Image, ("path", "shuffle", *COPIED), rows)

    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with WebServer() as web, ThreadPoolExecutor() as pool:
            labelling = pool.submit(crowd.label_everything, web.url, project, annotators=4, seconds=12)
            sleep(3)
            timed("first backup, while 4 people label", "backup", folder / "backups")
            ledger = labelling.result()
        errors = len(ledger.errors) + ledger.counts["unanswered"] + ledger.counts["told to try again"]
        print(f"{len(ledger.labels):,} labels given, {errors} errors")
        project.jobs.all().delete()
        timed("next backup", "backup", folder / "backups")
        original = exported(folder)
        for title, team in (("SQLite and a folder", False), ("PostgreSQL and S3", True)):
            env = setups.new_installation(folder / title, team=team)
            timed(f"restore to {title}", "restore", folder / "backups", env=env)
            print("its export is", "identical" if exported(folder, env) == original else "DIFFERENT")
            timed("delete the project there", "delete_project", "mill", "--confirm", "mill", env=env)


if __name__ == "__main__":
    main()
