"""One embed worker against two on one project, each kept to one core, over PostgreSQL and Redis.

    PLUMBLINE_TEST_SETUP=postgresql python -m benchmarks.embedding.workers [--frames N]

The time runs from asking for the job to its end. Each worker has loaded the backbone beforehand.
"""

import argparse
import os
import subprocess
import time
from contextlib import ExitStack

from benchmarks.support import workbench  # isort: skip

from benchmarks.support import datasets
from benchmarks.support.measuring import wait_for_job
from labeler.services.embedding import encodings, shards, vectors
from labeler.services.maintenance.schema import migrate
from labeler.services.projects import projects
from tests.support.new_files import add_files
from tests.support.processes import MANAGE, wait_for

WARMING_FRAMES = 250


def project_of(slug, dataset, count):
    project = projects.create_project(slug=slug)
    add_files(project, workbench.new_files(dataset.part(0, count)))
    project.jobs.all().delete()
    return project


def frames_a_second(project):
    started, job = time.perf_counter(), encodings.embed(project=project, afresh=True)
    wait_for_job(job, pause=0.1)
    seconds, ids = time.perf_counter() - started, vectors.embedded_ids(vectors.active_encoding(project)).tolist()
    assert len(ids) == len(set(ids)) == project.images.count()
    return len(ids) / seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--frames", type=int, default=1_500)
    frames, dataset = parser.parse_args().frames, datasets.tuning_frames()
    migrate()
    warming, timed = project_of("warm", dataset, WARMING_FRAMES), project_of("mill", dataset, frames)
    rates = []
    with ExitStack() as stack:
        for count, core in enumerate(sorted(os.sched_getaffinity(0))[:2], 1):
            command = ["taskset", "--cpu-list", str(core), *MANAGE, "worker", "--queue", "embed"]
            stack.callback(stack.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL)).terminate)
            wait_for(lambda count=count: shards.worker_count() == count)
            frames_a_second(warming)
            rates.append(frames_a_second(timed))
            print(f"{count} worker(s): {rates[-1]:.1f} frames a second", flush=True)
    print(f"Two are {rates[1] / rates[0]:.2f} times as fast as one (target 1.8).")


if __name__ == "__main__":
    main()
