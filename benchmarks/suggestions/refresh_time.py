"""How long a whole refresh takes, from reading the labels to deleting the last snapshot's rows."""

import argparse
from time import perf_counter, process_time

import numpy as np

from benchmarks.support import datasets, workbench

LABEL_COUNTS = (2, 100, 500, 2_000, 5_000, 15_000)
REPEATS = 3


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="3,000 frames, not 15,630")
    dataset = datasets.tuning_frames() if parser.parse_args().small else datasets.mill_frames()
    project, truth = workbench.embedded_project(dataset)
    order, given = np.random.default_rng(0).permutation(list(truth)).tolist(), 0
    workbench.add_stand_in_round(project, truth, order[:50])
    workbench.refresh(project)
    for count in (count for count in LABEL_COUNTS if count < len(truth)):
        workbench.give_labels(project, {pk: truth[pk] for pk in order[given:count]})
        given, times = count, []
        for _ in range(REPEATS):
            started = perf_counter(), process_time()
            workbench.refresh(project)
            times.append((perf_counter() - started[0], process_time() - started[1]))
        wall, cpu = np.median(times, axis=0)
        print(f"{len(truth):,} images, {count:,} labels: {wall:.2f} s, {cpu:.2f} CPU-s (target 2 s)", flush=True)


if __name__ == "__main__":
    main()
