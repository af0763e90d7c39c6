"""Active learning: Uncertainty Herding, which the product uses, against margin with k-means, and random draws.

All share the probe and the vote; there is no specialist. Figures are the percent wrong among the unlabelled images.
"""

import argparse

import numpy as np
from sklearn.cluster import KMeans

from benchmarks.support import datasets
from benchmarks.support.features import cached_features
from mlworker.ml.suggest import acquisition
from mlworker.ml.suggest.labelled_set import Labels
from mlworker.ml.suggest.suggester import fit_suggester
from station.appearance import SAMPLE, fit_appearance

BATCH = 10  # One of them is a random draw.
MARKS = (30, 50, 100, 200)


def at_random(pca_features, predicted, labelled, count):
    return np.arange(count)


def margin_with_k_means(pca_features, predicted, labelled, count):
    if predicted is None:
        return np.arange(count)
    rows = np.argsort(-predicted.uncertainty)[: 4 * BATCH]
    clusters = KMeans(count, n_init=1, random_state=0).fit_predict(pca_features[rows])
    return rows[np.unique(clusters, return_index=True)[1]]


def covering_then_k_means(pca_features, predicted, labelled, count):
    return (margin_with_k_means if predicted else herding)(pca_features, predicted, labelled, count)


def herding(pca_features, predicted, labelled, count):
    if predicted is None:
        return acquisition.choose_covering(pca_features, labelled, count)
    return acquisition.choose_uncertain(pca_features, predicted.uncertainty, labelled, count)


def errors(strategy, features, classes, groups, seed):
    rest = np.random.default_rng(seed).permutation(len(classes))
    appearance, class_count = fit_appearance(features[rest[:SAMPLE]]), classes.max() + 1
    pca_features = appearance.pca_features(appearance.standardise(features))
    known, hard, predicted = rest[:0], np.zeros(0, bool), None
    while len(known) < MARKS[-1]:
        covering = acquisition.still_covering(len(known), len(set(classes[known])), class_count)
        chosen = 1 + strategy(
            pca_features[rest[1:]], None if covering else predicted[1:], pca_features[known], BATCH - 1
        )
        known, hard = np.r_[known, rest[0], rest[chosen]], np.r_[hard, False, [strategy != at_random] * len(chosen)]
        rest = np.delete(rest, [0, *chosen])
        labels = Labels(known, features[known], classes[known], groups[known], hard, class_count)
        predicted = fit_suggester(labels, appearance, k=5).suggest(rest, features[rest], {})
        if len(known) in MARKS:
            yield 100 * np.mean(predicted.suggestions.classes != classes[rest])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    seeds = range(parser.parse_args().seeds)
    public = map(datasets.public_set, ("neu", "magnetic-tile", "cnrpark"))
    for dataset in (datasets.tuning_frames(), *public):
        features = cached_features(dataset).astype(np.float32)
        classes = dataset.class_indexes
        groups = np.unique([path.split("_frame_")[0] for path in dataset.truth], return_inverse=True)[1]
        print(f"{dataset.name:24}" + "".join(f"{mark:>8}" for mark in MARKS))
        for strategy in (at_random, margin_with_k_means, covering_then_k_means, herding):
            means = np.mean([list(errors(strategy, features, classes, groups, seed)) for seed in seeds], axis=0)
            print(f"  {strategy.__name__.replace('_', ' '):22}" + "".join(f"{mean:8.2f}" for mean in means), flush=True)


if __name__ == "__main__":
    main()
