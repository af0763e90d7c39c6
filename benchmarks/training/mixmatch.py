"""MixMatch beside its labels-only twin, with 250 labels of a 5,000-image JPEG copy of CIFAR-10.

The last epoch's averaged weights are tested; no label is spent on validation. Choose defaults with `--tuning`.
"""

import argparse
from dataclasses import replace
from time import perf_counter

import numpy as np

from benchmarks.support import datasets
from labeler.training_options import NETWORKS, PRESETS
from mlworker.ml.core.sampling import Examples, sample_evenly
from mlworker.ml.training.networks import WIDE_RESNET, build_network
from mlworker.ml.training.presets import labels_only_twin, recipe_for
from mlworker.ml.training.training import Training, TrainingData
from station import decoder

LABELS = 250
TARGET_POINTS = 3


def load(dataset, folder, side):
    paths = [path for path in dataset.truth if folder in path.split("/")]
    images = [decoder.decode((dataset.folder / path).read_bytes(), size=(side, side)) for path in paths]
    return np.stack(images), np.array([dataset.classes.index(dataset.truth[path]) for path in paths])


def accuracy(recipe, data, test):
    started, training = perf_counter(), Training(build_network(recipe, 10), recipe, data)
    for _ in training.run():
        pass
    answers = np.concatenate([training.logits(part).argmax(dim=1) for part in np.array_split(test[0], 20)])
    share = np.mean(answers == test[1])
    name = "MixMatch" if recipe.mixmatch else "labels only"
    print(f"  seed {recipe.seed}, {name}: {share:.1%} in {perf_counter() - started:.0f} s", flush=True)
    return share


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--network", choices=NETWORKS, default="mobilenetv2")
    parser.add_argument("--steps", type=int, default=1_200)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1], help="each draws its own labels")
    parser.add_argument("--tuning", action="store_true", help="hold out a fifth of the training images, and test on it")
    options = parser.parse_args()
    side, dataset = 32 if options.network == WIDE_RESNET else 64, datasets.public_set("cifar10")
    (images, classes), test = load(dataset, "train", side), load(dataset, "test", side)
    if options.tuning:
        held, kept = np.split(np.random.default_rng(5).permutation(len(classes)), [len(classes) // 5])
        test, images, classes = (images[held], classes[held]), images[kept], classes[kept]
    print(f"{NETWORKS[options.network]} at {side} px, {options.steps:,} steps, {len(test[1]):,} test images")
    gains = []
    for seed in options.seeds:
        rows = sample_evenly(classes, LABELS, np.random.default_rng(seed))
        unlabelled = np.setdiff1d(np.arange(len(classes)), rows)
        data = TrainingData(images.__getitem__, (side, side), Examples(rows, classes[rows]), unlabelled=unlabelled)
        chosen = {"preset": "mixmatch", "network": options.network, "augmentations": ["crop", "flip"], "seed": seed}
        recipe = recipe_for(PRESETS["mixmatch"] | chosen, label_count=LABELS)
        recipe = replace(recipe, epochs=1, steps_per_epoch=options.steps)
        gains.append(accuracy(recipe, data, test) - accuracy(labels_only_twin(recipe), data, test))
    print(f"MixMatch gains {100 * np.mean(gains):+.1f} points (target {TARGET_POINTS})")


if __name__ == "__main__":
    main()
