"""From people's labels to suggestions: the probe and other sources shape a space, and the labels vote in it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mlworker.ml.core.arrays import Columns, Floats, Ints, Mask, margin_of, unit_rows
from mlworker.ml.novelty.novelty import Detector
from mlworker.ml.suggest import space
from mlworker.ml.suggest.blend import Blend, fit_blend, fit_blend_if_better
from mlworker.ml.suggest.confidence import unanimous_vote_features
from mlworker.ml.suggest.cross_fit import ALL_FOLDS
from mlworker.ml.suggest.knn import Knn, Suggestions, fit_knn
from mlworker.ml.suggest.labelled_set import LabelledSet, Labels, fit_labelled_set
from mlworker.ml.suggest.sources import Source, predict_all
from mlworker.ml.suggest.vote import MISSING
from station.appearance import Appearance
from station.verdicts import UNFAMILIAR

UNFAMILIAR_CONFIDENCE = 0.5  # The factor on an unfamiliar image's confidence, and so its ceiling.
RAISED_UNCERTAINTY = 0.5  # The minimum for an image on which the sources disagree, or that may be of a missing class.

Rejected = Mapping[int, frozenset[int]]  # Image id -> the classes that it must not get.


@dataclass(frozen=True)
class Predictions(Columns):
    suggestions: Suggestions
    pca_features: Floats
    uncertainty: Floats  # From 0 to 1, for active learning.
    probe_confidence: Floats  # Without the other sources.
    novelty: Floats

    @property
    def unfamiliar(self) -> Mask:
        return self.novelty > UNFAMILIAR


@dataclass(frozen=True)
class Suggester:
    labelled: LabelledSet
    appearance: Appearance
    sources: Sequence[Source]
    detector: Detector | None
    probe_knn: Knn
    blended_knn: Knn | None  # For the images that every source has scored. None unless the sources beat the probe.
    held_out_logits: Floats  # (labels, known classes), each row made without that label

    @property
    def source_share(self) -> float:
        """How much of the blend's weight the sources have earned beside the probe, from 0 to 1."""
        weights = (self.blended_knn or self.probe_knn).blend.weights
        return float(1 - weights[0] / weights.sum())

    def set_nprobe(self, nprobe: int | None) -> None:
        for knn in filter(None, (self.probe_knn, self.blended_knn)):
            knn.index.nprobe = nprobe

    def suggest(self, image_ids: Ints, features: Floats, rejected: Rejected) -> Predictions:
        standardised = self.appearance.standardise(features)
        pca_features = self.appearance.pca_features(standardised)
        probe_logits = self.labelled.cross_fit.probes.logits(standardised, ALL_FOLDS)[None]
        logits = self.probe_knn.blend(probe_logits)
        probe_confidence = self.probe_knn.calibration(unanimous_vote_features(logits))

        source_logits, sample_weight = predict_all(self.sources, image_ids, self.labelled.known_classes)
        scored = sample_weight > 0
        disagreed = scored & (source_logits.argmax(axis=2) != logits.argmax(axis=1)).any(axis=0)
        blended = scored & (self.blended_knn is not None)
        if self.blended_knn:
            logits[blended] = self.blended_knn.blend(np.concatenate([probe_logits, source_logits])[:, blended])
        points = unit_rows(features) if self.labelled.plain else space.points(logits, pca_features)
        suggestions = self._vote(points, logits, blended, [rejected.get(pk, frozenset()) for pk in image_ids.tolist()])

        # Calibration cannot warn of a class that has no label. While only one class has any, every image is suspect.
        novelty = self.detector(features) if self.detector else np.zeros(len(features), np.float32)
        suspect = (novelty > UNFAMILIAR) | (len(self.labelled.known_classes) == 1)
        suggestions.confidence[suspect] *= UNFAMILIAR_CONFIDENCE

        uncertainty = 1 - np.tanh(margin_of(logits, logits.argmax(axis=1)) / 2)
        raised = disagreed | (suspect & self.labelled.labels.class_missing)
        uncertainty[raised] = np.maximum(uncertainty[raised], RAISED_UNCERTAINTY)
        probe_confidence = np.where(blended, probe_confidence, suggestions.confidence)
        return Predictions(suggestions, pca_features, uncertainty, probe_confidence, novelty)

    def _vote(self, points: Floats, logits: Floats, blended: Mask, rejected: list[frozenset[int]]) -> Suggestions:
        """Images with the same classifier and the same rejected classes share one search."""
        searches = defaultdict(list)
        for row, search in enumerate(zip(blended.tolist(), rejected, strict=True)):
            searches[search].append(row)
        known, found = self.labelled.known_classes, Suggestions.blank(len(points), self.probe_knn.k)
        for (is_blended, classes), members in searches.items():
            knn = self.blended_knn if is_blended and self.blended_knn else self.probe_knn
            rows = np.array(members)
            found[rows] = knn.suggest(points[rows], logits[rows], np.flatnonzero(np.isin(known, list(classes))))
        return replace(found, classes=np.where(found.classes == MISSING, MISSING, known[found.classes]))


def fit_suggester(
    labels: Labels,
    appearance: Appearance,
    *,
    k: int,
    plain: bool = False,
    sources: Sequence[Source] = (),
    detector: Detector | None = None,
) -> Suggester:
    """With `plain`, the vote is on the vectors as they are, and `sources` are ignored."""
    labelled = fit_labelled_set(labels, appearance, plain=plain)
    sources = () if plain else sources
    no_sources = predict_all((), labels.image_ids, labelled.known_classes)
    probe_knn = fit_knn(labelled, _fit_probe_blend(labelled), no_sources, no_sources, k)

    current = predict_all(sources, labels.image_ids, labelled.known_classes)
    held_out = predict_all(sources, labels.image_ids, labelled.known_classes, held_out=True)
    held_out.sample_weight[(current.sample_weight == 0) | ~labelled.cross_fit.learnable] = 0
    stacked = np.concatenate([labelled.cross_fit.out_of_fold[None], held_out.logits])
    held_out_logits, weighted = probe_knn.blend(stacked[:1]), held_out.sample_weight > 0
    blended_knn = None
    if sources and (blend := fit_blend_if_better(stacked, labelled.targets, held_out.sample_weight)):
        blended_knn = fit_knn(labelled, blend, current, held_out, k)
        held_out_logits[weighted] = blend(stacked[:, weighted])
    return Suggester(labelled, appearance, sources, detector, probe_knn, blended_knn, held_out_logits)


def _fit_probe_blend(labelled: LabelledSet) -> Blend:
    """Temperature scaling of the probe alone.

    Hard labels make the probe look worse than it is on the other images, so they may raise its weight but not lower it.
    """
    fit, everyday = labelled.cross_fit, ~labelled.labels.hard
    weightings = np.array([fit.learnable, fit.learnable & everyday], np.float32)
    blends = [fit_blend(fit.out_of_fold[None], labelled.targets, sample_weight) for sample_weight in weightings]
    return max(blends, key=lambda blend: float(blend.weights[0]))
