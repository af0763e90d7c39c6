"""Importing labels from CSV and exporting them as CSV, by command and by API, at the mill's size and at ten times it.

    python -m benchmarks.label_files [--rows 15630]

The images are generated rows with empty stored files: neither step reads a pixel. The file's paths are another
machine's, so every one is matched by its ending. A command's time runs from the start of Python to its exit.
"""

import argparse
import hashlib
import time

from benchmarks import workbench  # isort: skip

import requests
from django.conf import settings
from django.db import transaction

from benchmarks.datasets import MILL_FRAMES
from benchmarks.tour.stopwatch import command
from labeler.models.images import Image, original_name
from labeler.models.people import Role
from labeler.services import bulk, projects, tokens
from tests.support.factories import member
from tests.support.processes import WebServer

TARGETS = {"import": 2.0, "export": 1.0}
CLIP = 30
RUNS = 3


def frame_path(number):
    return f"camera_{number // CLIP % 5}/stopper_{number // CLIP:06}_frame_{number % CLIP}.jpg"


@transaction.atomic
def generated_project(slug, rows):
    project = projects.create_project(slug=slug)
    groups = [project.groups.create(name=f"clip{clip}", split="train") for clip in range(rows // CLIP + 1)]
    for numbers in bulk.batches(range(rows)):
        Image.objects.bulk_create(
            Image(
                project=project,
                path=frame_path(number),
                sha256=stored_file(number),
                width=640,
                height=480,
                group=groups[number // CLIP],
                split="train",
            )
            for number in numbers
        )
    return project


def stored_file(number):
    sha256 = hashlib.sha256(str(number).encode()).hexdigest()
    file = settings.MEDIA_ROOT / original_name(sha256)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.touch()
    return sha256


def label_file(rows):
    file = settings.DATA_DIR / f"labels-{rows}.csv"
    lines = (f"/mnt/mill/frames/{frame_path(n)},{'aligned' if n % 3 else 'not_aligned'}\n" for n in range(rows))
    file.write_text("path,label\n" + "".join(lines))
    return file


def by_command(rows, run):
    project, output = generated_project(f"command-{rows}-{run}", rows), settings.DATA_DIR / "exported.csv"
    figures = {
        "import": command("import_labels", project.slug, label_file(rows)),
        "export": command("export", project.slug, "--output", output),
    }
    assert output.read_bytes().count(b",imported,") == rows
    return figures


def by_api(server, rows, run):
    project = generated_project(f"api-{rows}-{run}", rows)
    _, token = tokens.create(user=member(project, Role.ADMIN, project.slug), name="Benchmark")
    address, headers = f"{server.url}/api/projects/{project.slug}", {"Authorization": f"Token {token}"}
    content = label_file(rows).read_bytes()
    began = time.perf_counter()
    report = requests.post(f"{address}/label-files/", headers=headers, files={"file": ("labels.csv", content)}).json()
    imported = time.perf_counter()
    exported = requests.get(f"{address}/export/", headers=headers).content
    ended = time.perf_counter()
    assert report["new"] == exported.count(b",imported,") == rows
    return {"import": [imported - began], "export": [ended - imported]}


def median(runs):
    return {step: sorted(run[step] for run in runs)[len(runs) // 2] for step in TARGETS}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=MILL_FRAMES)
    rows = parser.parse_args().rows
    workbench.migrate()
    with WebServer() as server:
        faces = {"command": by_command, "API": lambda *arguments: by_api(server, *arguments)}
        small = {face: median([measure(rows, run) for run in range(RUNS)]) for face, measure in faces.items()}
        large = {face: measure(10 * rows, 0) for face, measure in faces.items()}
    print(f"{rows:,} labels (median of {RUNS}), then {10 * rows:,} (target: about 10x the time, flat memory)")
    for face in faces:
        for step, target in TARGETS.items():
            (seconds, *used), (longer, *used_more) = small[face][step], large[face][step]
            line = f"{step} by {face}: {seconds:.2f} s (target {target:.0f} s at {MILL_FRAMES:,})"
            line += f"; then {longer:.2f} s, {longer / seconds:.1f}x"
            if used:
                line += f"; CPU {used[0]:.2f} s, then {used_more[0]:.2f}"
                line += f"; peak {used[1]:.0f} MiB, then {used_more[1]:.0f}"
            print(line)


if __name__ == "__main__":
    main()
