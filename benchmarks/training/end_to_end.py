"""From 500 labels on 3,000 mill frames to a model, tested on new clips from the same camera.

A simulated annotator answers the real queue, and the specialist's rounds run as they would.
"""

import argparse
from time import perf_counter

import numpy as np

from benchmarks.support import datasets, workbench
from labeler.management.base import ProjectCommand
from labeler.services.training import trained_models, training
from labeler.simulation.scratch import Scenario
from labeler.stats import scores
from mlworker.simulation.play import play


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="300 frames, 40 labels, one epoch: to see that it runs")
    small = parser.parse_args().small
    mill = datasets.tuning_frames() if small else datasets.mill_frames()
    frames, budget = (300, 40) if small else (3_000, 500)
    project, truth = workbench.embedded_project(mill.part(0, frames))
    play(project, Scenario(project.pk, list(truth.items()), budget, seed=0, audits=0))

    started = perf_counter()
    result = ProjectCommand().wait(training.start(project=project, epochs=1 if small else None))
    seconds, model = perf_counter() - started, trained_models.newest(project)

    new_clips = mill.part(frames + 20, 2 * frames + 20)  # No clip is as long as 20 frames.
    predicted = [
        trained_models.predict(model, file.read_bytes(), check_novelty=False).probabilities.argmax()
        for file in new_clips.files
    ]
    classes = [model.class_names.index(name) for name in new_clips.truth.values()]
    found = scores.summarise(
        np.array(classes), np.array(predicted), model.class_names, model.class_names.index("aligned")
    )
    print(f"{budget} labels, {result['labels']} of them in training groups, and {result['suggestions']:,} suggestions")
    print(f"trained in {seconds:.0f} s (target 300 s)")
    print(f"on {found['images']:,} new frames: accuracy {found['accuracy']:.2%} (target 98.5%)")
    print(f"escapes: {found['escapes']} of {found['bad_images']:,}, {found['escape_rate']:.2%} (target 2%)")


if __name__ == "__main__":
    main()
