"""From people's labels to suggestions: the probe and other sources shape a space, and the labels vote in it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mlworker.ml import space
from mlworker.ml.appearance import Appearance
from mlworker.ml.arrays import Columns, Floats, Ints, Mask, margin_of, unit_rows
from mlworker.ml.ballot import Ballot, Suggestions
from mlworker.ml.blend import Blend, earn_blend, fit_blend
from mlworker.ml.confidence import calibrate, signs_of, signs_without_a_vote
from mlworker.ml.cross_fit import WHOLE, cross_fit
from mlworker.ml.folds import FOLDS
from mlworker.ml.index import Index
from mlworker.ml.novelty import UNFAMILIAR, Detector
from mlworker.ml.sources import Source, newest_logits, unseen_logits
from mlworker.ml.vote import NOBODY, nearest, vote

MOST_TRIALS = 2_000  # Enough held-out votes to fit the confidence's four weights.
HARD_WORTH = 0.03  # What a label that was chosen for being hard says about everyday images.
STRANGE_TRUST = 0.5
DISAGREEMENT_DOUBT = 0.5


@dataclass(frozen=True)
class Labels:
    image_ids: Ints
    features: Floats
    classes: Ints
    groups: Ints
    hard: Mask  # It was asked for, or corrected, because a suggestion was in doubt.
    class_count: int  # With the classes that have no label.

    @cached_property
    def class_missing(self) -> bool:
        return len(np.unique(self.classes)) < self.class_count


@dataclass(frozen=True)
class Outlook(Columns):
    """All that the suggester has to say about some images."""

    suggestions: Suggestions
    looks: Floats
    doubt: Floats  # From 0 to 1: how much a label would teach.
    probe_confidence: Floats  # Without the other sources.
    novelty: Floats

    @property
    def unfamiliar(self) -> Mask:
        return self.novelty > UNFAMILIAR


class Suggester:
    """Classes are numbered as the caller likes; inside, they are numbered among those that have a label."""

    def __init__(
        self,
        labels: Labels,
        appearance: Appearance,
        *,
        k: int,
        plain: bool = False,
        sources: Sequence[Source] = (),
        detector: Detector | None = None,
    ) -> None:
        self.labels, self.appearance, self.k, self.plain, self.detector = labels, appearance, k, plain, detector
        self.known, self.classes = np.unique(labels.classes, return_inverse=True)
        self.sources = [] if plain else [[past.of_classes(self.known) for past in source] for source in sources]
        self.standardised = appearance.standardise(labels.features)
        self.looks = appearance.looks(self.standardised)
        # Asking about doubtful images already favours the rare classes; evening those out as well overdoes it.
        self.evenness = 1 - float(labels.hard.mean())
        self.fit = cross_fit(self.standardised, self.classes, labels.groups, self.evenness)

        everyone = np.ones(len(self.classes), dtype=bool)
        nothing = np.empty((0, *self.fit.logits.shape[1:]), dtype=np.float32)
        # Held out, a label that was chosen for being hard makes the probe look worse than it is on the rest.
        # So such labels may show that it deserves more trust, but never less.
        judges = (self.fit.learnable, self.fit.learnable & ~labels.hard)
        blends = [fit_blend(self.fit.out_of_fold[None], self.classes, rows.astype(np.float32)) for rows in judges]
        self.probe_blend = max(blends, key=lambda blend: float(blend.weights[0]))
        self.probe_ballot = self._ballot(self.probe_blend, nothing, everyone, nothing, everyone.astype(np.float32))
        self.held_out = self.probe_blend(self.fit.out_of_fold[None])
        self.joint: tuple[Blend, Ballot] | None = None
        if self.sources:
            self._join_sources()

    @property
    def source_share(self) -> float:
        """How much of the blend's weight the other sources have earned, from 0 to 1."""
        return float(1 - self.joint[0].weights[0] / self.joint[0].weights.sum()) if self.joint else 0.0

    @property
    def indexes(self) -> list[Index]:
        return [self.probe_ballot.index, *([self.joint[1].index] if self.joint else [])]

    def _join_sources(self) -> None:
        newest, scored = newest_logits(self.sources, self.labels.image_ids)
        unseen, worth = unseen_logits(self.sources, self.labels.image_ids)
        worth *= scored & self.fit.learnable
        held_out = np.concatenate([self.fit.out_of_fold[None], unseen])
        if blend := earn_blend(held_out, self.classes, worth):
            self.joint = blend, self._ballot(blend, newest, scored, unseen, worth)
            self.held_out[worth > 0] = blend(held_out[:, worth > 0])

    def _ballot(self, blend: Blend, newest: Floats, voting: Mask, unseen: Floats, worth: Floats) -> Ballot:
        """Calibrated on a vote for each fold, in a space that was made without that fold's labels."""

        def logits_of(probe: int, others: Floats, rows: Ints) -> Floats:
            return blend(np.concatenate([self.fit.logits[None, probe, rows], others[:, rows]]))

        def placed(logits: Floats, rows: Ints) -> Floats:
            return unit_rows(self.labels.features[rows]) if self.plain else space.place(logits, self.looks[rows])

        def seated(probe: int, rows: Ints) -> Floats:
            return placed(space.even_out(logits_of(probe, newest, rows), self.classes[rows], self.evenness), rows)

        trials = np.random.default_rng(0).permutation(np.flatnonzero(worth))[:MOST_TRIALS]
        signs = np.zeros((len(trials), 3), dtype=np.float32)
        right, tried = np.zeros((2, len(trials)), dtype=bool)
        for fold in range(FOLDS):
            held, voters = self.fit.folds[trials] == fold, np.flatnonzero(voting & (self.fit.folds != fold))
            if held.any() and len(voters):
                logits = logits_of(fold, unseen, trials[held])
                near = nearest(placed(logits, trials[held]), seated(fold, voters), self.k)
                votes = vote(near, self.classes[voters], len(self.known))
                signs[held], right[held] = signs_of(votes, logits), votes.classes == self.classes[trials[held]]
                tried |= held
        worth = (worth * np.where(self.labels.hard, HARD_WORTH, 1))[trials].astype(np.float32)
        voters = np.flatnonzero(voting)
        calibration = calibrate(signs[tried], right[tried], worth[tried])
        return Ballot(Index(seated(WHOLE, voters)), voters, self.classes[voters], self.k, calibration)

    def suggest(self, image_ids: Ints, features: Floats, rejected: Mapping[int, frozenset[int]]) -> Outlook:
        """`rejected` gives, by image id, the classes that it must not get."""
        standardised = self.appearance.standardise(features)
        looks = self.appearance.looks(standardised)
        probe_logits = self.fit.probes.logits(standardised, WHOLE)[None]
        logits = self.probe_blend(probe_logits)
        probe_confidence = self.probe_ballot.calibration(signs_without_a_vote(logits))

        ballots = [self.probe_ballot]
        joined, disagreed = np.zeros((2, len(image_ids)), dtype=bool)
        if self.sources:
            others, scored = newest_logits(self.sources, image_ids)
            disagreed = scored & (others.argmax(axis=2) != logits.argmax(axis=1)).any(axis=0)
            if self.joint:
                # An image that came after the last round is left to the probe.
                joined, (blend, ballot) = scored, self.joint
                logits[joined] = blend(np.concatenate([probe_logits, others])[:, joined])
                ballots.append(ballot)

        places = unit_rows(features) if self.plain else space.place(logits, looks)
        polls = defaultdict(list)
        for row, (image_id, is_joined) in enumerate(zip(image_ids.tolist(), joined.tolist(), strict=True)):
            polls[is_joined, rejected.get(image_id, frozenset())].append(row)
        found = Suggestions.blank(len(image_ids), self.k)
        for (is_joined, barred), members in polls.items():
            rows, silenced = np.array(members), np.flatnonzero(np.isin(self.known, list(barred)))
            found[rows] = ballots[is_joined].suggest(places[rows], logits[rows], silenced)

        doubt = 1 - np.tanh(margin_of(logits, logits.argmax(axis=1)) / 2)
        doubt[disagreed] = np.maximum(doubt[disagreed], DISAGREEMENT_DOUBT)
        # No held-out label can warn of a class that has none. With one class known, every image is suspect.
        novelty = self.detector(features) if self.detector else np.zeros(len(features), np.float32)
        strange = (novelty > UNFAMILIAR) | (len(self.known) == 1)
        found.confidence[strange] *= STRANGE_TRUST
        if self.labels.class_missing:
            doubt[strange] = np.maximum(doubt[strange], 1 - STRANGE_TRUST)
        classes = np.where(found.classes == NOBODY, NOBODY, self.known[found.classes])
        probe_confidence = np.where(joined, probe_confidence, found.confidence)
        return Outlook(replace(found, classes=classes), looks, doubt, probe_confidence, novelty)
