"""Importing images: how soon the first can be labelled, how long all take, and how that grows.

    python -m benchmarks.images [--frames 15630] [--skip-growth]

The first part imports synthetic 640 x 480 mill frames while `serve` runs, so embedding competes for the cores.
The second compares a set with one ten times its size, on small distinct frames and with no other worker running.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import requests
from PIL import Image

from benchmarks.support import datasets
from tests.support import setups
from tests.support.processes import MANAGE, Serve, command

CLIP = 10


def small_frames(count):
    def draw(drawing):
        rng = np.random.default_rng(0)
        for number in range(count):
            picture = Image.fromarray(rng.integers(256, size=(6, 8, 3), dtype=np.uint8)).resize((64, 48), 0)
            picture.save(drawing / f"clip{number // CLIP}_frame_{number % CLIP}.jpg")

    return datasets.cached_folder(f"small-frames-{count}", draw)


def start_import(folder, env):
    arguments = [*MANAGE, "import_images", "mill", str(folder), "--json"]
    return subprocess.Popen(arguments, env={**os.environ, **env}, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


def finish_import(process, count):
    """The peak memory, in MB, and the CPU time of the command and the worker that it started."""
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, "the import failed"
    assert json.loads(output)["added"] == count, output
    return usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime


def new_project(data_dir):
    env = setups.new_installation(data_dir)
    command("create_project", "mill", "--classes", "aligned,not_aligned", env=env)
    os.sync()  # The import must not pay for flushing what came before it.
    return env


def first_and_all(folder, count):
    with tempfile.TemporaryDirectory(dir=datasets.CACHE) as data_dir:
        env = new_project(data_dir)
        created = command("create_user", "annotator", "--project", "mill", "--role", "annotator", env=env)
        token = created.stdout.split()[-1]
        with Serve(env=env) as server, requests.Session() as session:
            session.headers["Authorization"] = f"Token {token}"
            api = f"{server.url}/api/projects/mill"
            time.sleep(5)  # The workers start.
            began, process = time.perf_counter(), start_import(folder, env)
            while not (offered := session.post(f"{api}/next/", json={"count": 1}).json()["results"]):
                assert time.perf_counter() - began < 120, "no image was offered"
                time.sleep(0.1)
            session.get(server.url + offered[0]["url"].removeprefix(server.url)).raise_for_status()
            session.post(f"{api}/labels/", json={"image": offered[0]["id"], "label": "aligned"}).raise_for_status()
            first = time.perf_counter() - began
            finish_import(process, count)
            return first, time.perf_counter() - began


def alone(folder, count):
    with tempfile.TemporaryDirectory(dir=datasets.CACHE) as data_dir:
        env = new_project(data_dir)
        began = time.perf_counter()
        memory, cpu = finish_import(start_import(folder, env), count)
        seconds = time.perf_counter() - began
    print(f"{count:,} small frames: {seconds:.1f} s, {cpu:.1f} CPU-seconds, peak memory {memory:.0f} MB")
    return seconds, memory


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=datasets.MILL_FRAMES)
    parser.add_argument("--seed", type=int, default=datasets.HELD_OUT_SEED)
    parser.add_argument("--skip-growth", action="store_true")
    options = parser.parse_args()
    count = options.frames

    first, everything = first_and_all(Path(datasets.mill_frames(options.seed, count).folder), count)
    print(f"first of {count:,} frames fetched and labelled: {first:.1f} s (target 5 s)")
    print(f"all imported, each one decoded: {everything:.1f} s (target 30 s for {datasets.MILL_FRAMES:,})")
    if not options.skip_growth:
        (seconds, memory), (more_seconds, more_memory) = (alone(small_frames(n), n) for n in (count, 10 * count))
        print(f"ten times as many: {more_seconds / seconds:.1f}x the time (target about 10x), ", end="")
        print(f"{more_memory / memory:.2f}x the memory (target flat)")


if __name__ == "__main__":
    main()
