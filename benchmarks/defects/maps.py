"""Defect maps from image labels alone, cross-validated in five folds.

python -m benchmarks.defects.maps dagm | tiles | table | speed | planted
"""

import sys
from io import BytesIO
from time import perf_counter

import numpy as np
from PIL import Image
from sklearn.metrics import roc_auc_score

from benchmarks.support import datasets, defect_sets
from benchmarks.support.features import cached_features, embed_files
from mlworker.ml.defects.mil.comparison import NAMES, CrossValidation
from mlworker.ml.defects.mil.detector import fit_good_only, fit_top_k
from mlworker.ml.defects.patch_graph import model_graph
from station import decoder
from station.model import Classifier

DRAWS = 5
# Accuracy on texture 1 in Arrieta, Mera and Espinosa, in the order of NAMES.
PUBLISHED = (None, None, 50.94, 53.56, 57.44, 55.11, 83.94, 86.89, 99.5, 99.5, 100, 70.5, 74, 74)


def validation_of(dataset, groups=None, vectors=None):
    targets = defect_sets.class_targets(dataset)
    groups = np.arange(len(targets)) if groups is None else groups
    return CrossValidation(defect_sets.bags_of(dataset.files), vectors, targets, groups, targets.shape[1])


def cross_validate(validation, masks):
    findings = {}
    for fold in np.unique(validation.folds):
        train = np.flatnonzero(validation.folds != fold)
        bags = [validation.bags[row] for row in train]
        detector, _ = fit_top_k(bags, validation.targets[train], validation.groups[train], validation.class_count)
        findings |= {row: detector.find(validation.bags[row]) for row in np.flatnonzero(validation.folds == fold)}
    scores = validation.score(np.stack([findings[row].odds for row in sorted(findings)]))
    centred, touching = np.mean([peak_on(findings[row].heat.max(axis=0), mask) for row, mask in masks.items()], axis=0)
    print(f"{len(findings)} images in {len(set(validation.groups))} groups:", end=" ")
    print(f"accuracy {scores['accuracy']:.2%}, AUC {scores['auc']:.4f}, escapes {scores['escape_rate']:.1%}")
    print(f"of {len(masks)} masks, {touching:.1%} meet the peak's patch and {centred:.1%} hold its centre", flush=True)
    return findings


def peak_on(heat, mask):
    """Whether the mask holds the centre of the hottest patch, and whether it meets that patch at all."""
    peak, pitch = np.array(np.unravel_index(heat.argmax(), heat.shape)), np.divide(mask.shape, heat.shape)
    (top, left), centre, (bottom, right) = (np.round((peak + part) * pitch).astype(int) for part in (0, 0.5, 1))
    return mask[tuple(centre)], mask[top:bottom, left:right].any()


def dagm():
    dataset = datasets.public_set("dagm1")
    validation = validation_of(dataset)
    cross_validate(validation, defect_sets.masks_of(dataset))
    for defective_count in (10, 0):
        aucs = [from_few(validation, defective_count, 20, seed) for seed in range(DRAWS)]
        print(f"from {defective_count} defective and 20 good: AUC {np.mean(aucs):.4f}, least {min(aucs):.4f}")


def from_few(validation, defective_count, good_count, seed):
    order = np.random.default_rng(seed).permutation(len(validation.bags))
    is_good = validation.classes[order] == 0
    train = np.r_[order[~is_good][:defective_count], order[is_good][:good_count]]
    bags, rest = [validation.bags[row] for row in train], np.setdiff1d(order, train)
    detector, _ = (
        fit_top_k(bags, validation.targets[train], train, 1) if defective_count else fit_good_only(bags, train)
    )
    return roc_auc_score(validation.classes[rest], [detector.find(validation.bags[row]).odds[0] for row in rest])


def tiles():
    dataset = datasets.public_set("magnetic-tile")
    vectors = cached_features(dataset).astype(np.float32)
    validation = validation_of(dataset, defect_sets.tile_groups(dataset), vectors)
    cross_validate(validation, defect_sets.masks_of(dataset))
    print(validation.run("whole-image"))


def planted():
    dataset, masks = defect_sets.planted_tiles()
    cross_validate(validation_of(dataset), masks)


def table():
    dataset = datasets.public_set("dagm1")
    one = validation_of(dataset, vectors=cached_features(dataset).astype(np.float32))
    files, labels = defect_sets.with_second_defect(dataset)
    vectors, changed = one.vectors.copy(), np.flatnonzero(labels[:, 1])
    vectors[changed] = embed_files([files[row] for row in changed])
    # As a project would have it: the class says that a part is bad, and two tags say why.
    targets = np.column_stack([labels.any(axis=1), labels]).astype(np.int8)
    two = CrossValidation(defect_sets.bags_of(files), vectors, targets, one.groups, 1)
    print("| learner | published | one label | AUC | seconds | both labels right | seconds |\n" + "|---" * 7 + "|")
    for name, published in zip(NAMES, PUBLISHED, strict=True):
        first, second = one.run(name), two.run(name)
        cells = f"{100 * first['accuracy']:.1f} | {first['auc']:.3f} | {first['seconds']:.1f}"
        both = f"{100 * second['tag_accuracy']:.1f} | {second['seconds']:.1f}"
        print(f"| {name} | {published or ''} | {cells} | {both} |", flush=True)


def speed():
    dataset = datasets.public_set("dagm1")
    validation, started = validation_of(dataset), perf_counter()
    detector, _ = fit_top_k(validation.bags, validation.targets, validation.groups, 1)
    print(f"fitting and calibrating on {len(validation.bags)} images: {perf_counter() - started:.1f} s")
    about = {"classes": ["good", "defect"], "size": (512, 512), "region": None}
    classifier = Classifier(model_graph(defect_sets.encoder().tile, defect_sets.MOST_PATCHES, detector, **about))
    for size in ((512, 512), (4000, 3000)):
        Image.open(dataset.files[0]).resize(size).save(file := BytesIO(), "JPEG")
        times = []
        for _ in range(6):
            started = perf_counter()
            heat = classifier.run(np.asarray(decoder.decode(file.getvalue(), size=None))).heat
            times.append(perf_counter() - started)
        print(f"a {size} JPEG to a {heat.shape[1:]} heat map on one thread: {np.median(times[1:]):.2f} s")


PARTS = {
    "dagm": dagm,
    "tiles": tiles,
    "table": table,
    "speed": speed,
    "planted": planted,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        print(f"# {part}")
        PARTS[part]()
