"""From image files to stored vectors through the real worker, beside the published recipe on the same cores.

Then the error of suggestions from int8 vectors, beside that from float ones.
"""

import argparse
import os
from time import perf_counter

from benchmarks.support import workbench  # isort: skip

import numpy as np
from django.conf import settings

from benchmarks.support import datasets, published
from benchmarks.support.features import cached_features
from benchmarks.support.measuring import milliseconds_each, peak_mebibytes, wait_for_job
from labeler.processes.supervisor import Supervisor
from labeler.services.embedding import vectors
from labeler.services.images import importing
from labeler.services.jobs import jobs
from labeler.services.maintenance.schema import migrate
from labeler.services.projects import projects
from mlworker.ml.suggest.labelled_set import Labels
from mlworker.ml.suggest.published_vote import LABELLED_SHARE
from mlworker.ml.suggest.suggester import fit_suggester
from station.appearance import fit_appearance
from tests.support.processes import wait_for

DRAWS = 20


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=1_500, help="how many the worker embeds")
    parser.add_argument("--only", choices=["speed", "accuracy"])
    options = parser.parse_args()
    if options.only != "accuracy":
        speed(datasets.mill_frames().part(0, options.frames))
    if options.only != "speed":
        accuracy(datasets.tuning_frames().part(0, 1_200))
        accuracy(datasets.mill_frames().part(0, 1_200))
        accuracy(datasets.public_set("magnetic-tile"))


def speed(dataset):
    migrate()
    os.environ["PLUMBLINE_CACHE_DIR"] = str(settings.DATA_DIR / "cache")  # Empty, so the first start is measured.
    embed_as_published, sample = published.load_embedder(), dataset.files[: len(dataset.files) // 15]
    embed_as_published(sample[:3])

    def published_seconds():
        return milliseconds_each(embed_as_published, sample) / 1000

    with Supervisor() as supervisor:
        supervisor.add_worker("embed")
        wait_for(lambda: "embed" not in jobs.unattended_queues())
        first_start = worker_seconds("first", dataset.part(0, 1))
        before, ours, after = published_seconds(), worker_seconds("mill", dataset), published_seconds()
        peak = peak_mebibytes(supervisor.children["embed worker"].process) / 1024
    rate, baseline = len(dataset.files) / ours, 2 / (before + after)
    print(f"{len(dataset.files):,} frames on {os.cpu_count()} cores: {rate:.1f} a second, published {baseline:.1f}")
    print(f"ratio {rate / baseline:.2f}x (target 3x, or 2x on a CPU without VNNI)")
    print(f"first start, building the int8 graph: {first_start:.1f} s")
    print(f"the worker's peak memory, that build included: {peak:.2f} GB (target 1.5 GB)")


def worker_seconds(slug, dataset):
    """From asking for the job until its last vector is stored."""
    project = projects.create_project(slug=slug)
    importer = importing.Importer(project)
    checked = importer.check(list(workbench.new_files(dataset)))
    started = perf_counter()
    importer.record(checked)
    wait_for_job(project.jobs.filter(kind="embed").earliest("pk"))
    assert vectors.embedded_count(project) == len(checked)
    return perf_counter() - started


def accuracy(dataset):
    truth = dataset.class_indexes
    features = {name: cached_features(dataset, name).astype(np.float32) for name in ("int8", "float")}
    for count in (100, round(LABELLED_SHARE * len(truth))):
        int8, exact = (100 * errors(features[name], truth, count) for name in features)
        margin = 2 * np.std(int8 - exact, ddof=1) / np.sqrt(DRAWS)
        print(
            f"{dataset.name}, {count} random labels: {int8.mean():.2f}% wrong in int8, {exact.mean():.2f}% in float; "
            f"difference {(int8 - exact).mean():+.2f} ± {margin:.2f} over {DRAWS} draws (target: none)"
        )


def errors(features, truth, count):
    appearance, found = fit_appearance(features), []
    for seed in range(DRAWS):
        known, rest = np.split(np.random.default_rng(seed).permutation(len(truth)), [count])
        labels = Labels(known, features[known], truth[known], known, np.zeros(count, dtype=bool), truth.max() + 1)
        suggested = fit_suggester(labels, appearance, k=5).suggest(rest, features[rest], {}).suggestions.classes
        found.append(np.mean(suggested != truth[rest]))
    return np.array(found)


if __name__ == "__main__":
    main()
