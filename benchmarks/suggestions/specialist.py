"""One round of the specialist in a real worker: start, train, export, decode and score every frame."""

import argparse
import resource
from time import perf_counter

import numpy as np

from benchmarks.support import datasets, workbench
from labeler.management.base import ProjectCommand
from labeler.services.jobs import jobs
from labeler.services.suggestions import logits

LABELS = 500
TARGET_SECONDS = 180
PROTOTYPE_CPU_SECONDS = 420  # EfficientNet-B0 in eager torch, on 15,630 frames and another machine.


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="300 frames and 40 labels, to see that it runs")
    small = parser.parse_args().small
    dataset = datasets.tuning_frames().part(0, 300) if small else datasets.mill_frames()
    project, truth = workbench.embedded_project(dataset)
    labelled = np.random.default_rng(0).choice(list(truth), 40 if small else LABELS, replace=False).tolist()
    workbench.give_labels(project, {pk: truth[pk] for pk in labelled})
    project.jobs.all().delete()
    ProjectCommand().wait(jobs.enqueue(project=project, kind="pseudolabel"))

    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), perf_counter()
    result = ProjectCommand().wait(jobs.enqueue(project=project, kind="specialist"))
    seconds, after = perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    [found] = logits.recent(project)
    wrong = found.class_ids[found.logits.argmax(axis=1)] != [truth[pk] for pk in found.image_ids.tolist()]
    print(f"{result['scored']:,} frames, {result['labels']} labels, {result['suggestions']} suggestions")
    print(f"round: {seconds:.0f} s (target {TARGET_SECONDS} s), in {after.ru_maxrss / 2**10:,.0f} MiB")
    print(f"training {result['training_seconds']:.0f} s, scoring {result['scoring_seconds']:.0f} s")
    print(f"{cpu:.0f} CPU-s; the prototype took {PROTOTYPE_CPU_SECONDS}: {PROTOTYPE_CPU_SECONDS / cpu:.1f}x")
    print(f"wrong after this one round on random labels: {wrong[~np.isin(found.image_ids, labelled)].mean():.2%}")


if __name__ == "__main__":
    main()
