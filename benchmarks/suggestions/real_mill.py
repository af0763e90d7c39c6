"""The vote on the ViT-KNN project's 296 DINOv2-giant embeddings of real mill frames, with whole clips held out."""

import json
from pathlib import PurePosixPath

import numpy as np
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GroupKFold, LeaveOneGroupOut

from benchmarks.support.datasets import ARCHIVES
from mlworker.ml.suggest.labelled_set import Labels
from mlworker.ml.suggest.suggester import fit_suggester
from station.appearance import fit_appearance


def load():
    features = np.load(ARCHIVES / "vit-knn" / "embeddings.npy").astype(np.float32)
    names = json.loads((ARCHIVES / "vit-knn" / "idx_to_imgpath.json").read_text())
    paths = [PurePosixPath(names[str(row)]) for row in range(len(features))]
    classes = np.unique([path.parent.name for path in paths], return_inverse=True)[1]
    clips = np.unique([path.name.split("_frame_")[0] for path in paths], return_inverse=True)[1]
    return features, classes, clips


def balanced_accuracy(folds, **options):
    features, classes, clips = load()
    appearance, answers = fit_appearance(features), np.empty_like(classes)
    for known, held in folds.split(features, classes, clips):
        labels = Labels(known, features[known], classes[known], clips[known], np.zeros(len(known), bool), 2)
        answers[held] = (
            fit_suggester(labels, appearance, **options).suggest(held, features[held], {}).suggestions.classes
        )
    return balanced_accuracy_score(classes, answers)


def main():
    for name, splits in (
        ("one clip held out at a time", [LeaveOneGroupOut()]),
        ("5 folds by clip, mean of 3 seeds", [GroupKFold(5, shuffle=True, random_state=seed) for seed in range(3)]),
    ):
        learned = np.mean([balanced_accuracy(folds, k=5) for folds in splits])
        plain = np.mean([balanced_accuracy(folds, k=3, plain=True) for folds in splits])
        print(f"{name}: balanced accuracy {learned:.3f}, plain 3-neighbour vote {plain:.3f} (target 0.88)")


if __name__ == "__main__":
    main()
