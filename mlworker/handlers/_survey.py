"""One pass over a project's vectors with a suggester fitted on its labels. `suggest` and `pseudolabel` share it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from labeler.models.images import Image
from labeler.models.projects import Project
from labeler.models.vectors import Encoding
from labeler.services.embedding import vectors
from labeler.services.jobs.attempts import Attempt
from labeler.services.suggestions import logits
from labeler.services.suggestions.refresh_inputs import Inputs, class_places
from mlworker.ml.core import all_cores
from mlworker.ml.core.appearance import SAMPLE, Appearance, fit_appearance
from mlworker.ml.core.arrays import Floats, Ints
from mlworker.ml.novelty.novelty import Detector, Pool, fit_detector
from mlworker.ml.suggest import approximate_search
from mlworker.ml.suggest.knn import Suggestions
from mlworker.ml.suggest.labelled_set import Labels
from mlworker.ml.suggest.sources import Round, Source, StoredRounds, remap_classes
from mlworker.ml.suggest.suggester import Predictions, Suggester, fit_suggester


@dataclass(frozen=True)
class Survey:
    suggester: Suggester | None  # None until a labelled image is embedded.
    voters: NDArray[np.void]  # Those that are embedded, as the suggester numbers them.
    image_ids: Ints  # The embedded images with no label, sorted.
    predictions: Predictions
    searched_cells: int | None  # By each vote. None: the search was exact.

    @property
    def voter_pca_features(self) -> Floats:
        return self.suggester.labelled.pca_features if self.suggester else self.predictions.pca_features[:0]


class Fitted(NamedTuple):
    appearance: Appearance
    suggester: Suggester | None
    voters: NDArray[np.void]
    unlabelled: Ints  # The embedded images with no label, in the project's random order.


def fit(project: Project, encoding: Encoding, inputs: Inputs, voters: NDArray[np.void]) -> Fitted | None:
    """None while nothing is embedded."""
    embedded = inputs.images[np.isin(inputs.images["id"], vectors.embedded_ids(encoding))]
    if not len(embedded):
        return None
    embedded = embedded[np.argsort(embedded["shuffle"])]
    sample_ids = embedded["id"][:SAMPLE]
    ids, rows = vectors.load(encoding, np.union1d(sample_ids, voters["id"]))
    appearance = fit_appearance(rows[np.isin(ids, sample_ids)].astype(np.float32))
    _, at, kept = np.intersect1d(ids, voters["id"], return_indices=True)
    voters, suggester = voters[kept], None
    if len(voters):
        features, class_count = rows[at].astype(np.float32), len(project.classes)
        labels = Labels(voters["id"], features, voters["class"], voters["group"], voters["hard"], class_count)
        plain = project.vote_space == Project.VoteSpace.PLAIN
        waiting = np.isin(ids, sample_ids[embedded["unlabelled"][:SAMPLE]])
        detector = _detector(project, labels, ids[waiting], rows[waiting])
        suggester = fit_suggester(
            labels, appearance, k=project.neighbours, plain=plain, sources=_sources(project), detector=detector
        )
    return Fitted(appearance, suggester, voters, embedded["id"][embedded["unlabelled"]])


def survey(attempt: Attempt, encoding: Encoding, inputs: Inputs, voters: NDArray[np.void]) -> Survey | None:
    """None while nothing is embedded."""
    project = attempt.project
    if (fitted := fit(project, encoding, inputs, voters)) is None:
        return None
    appearance, suggester, cells = fitted.appearance, fitted.suggester, None
    if suggester and approximate_search.is_worthwhile(len(fitted.unlabelled), len(fitted.voters)):
        trial_ids, trials = vectors.load(encoding, fitted.unlabelled[: approximate_search.TUNING_IMAGES])
        cells = approximate_search.tune(suggester, trial_ids, trials.astype(np.float32))

    unlabelled = np.ascontiguousarray(inputs.unlabelled["id"])

    def predict(chunk: vectors.Vectors) -> tuple[int, Ints, Predictions]:
        ids, rows = chunk
        wanted = np.searchsorted(unlabelled, ids, "right") > np.searchsorted(unlabelled, ids)
        features = rows[wanted].astype(np.float32)
        if suggester:
            return len(ids), ids[wanted], suggester.suggest(ids[wanted], features, inputs.rejected)
        pca_features = appearance.pca_features(appearance.standardise(features))
        ones = np.ones(len(features), np.float32)
        blank = Suggestions.blank(len(features), project.neighbours)
        return len(ids), ids[wanted], Predictions(blank, pca_features, ones, ones, 0 * ones)

    found_ids, parts, done = [], [], 0
    for size, ids, predictions in all_cores.in_order(predict, vectors.stream(encoding)):
        attempt.report(0.1 + 0.6 * done / len(inputs.images), "Taking the vote")
        done += size
        found_ids.append(ids)
        parts.append(predictions)
    image_ids, order = np.unique(np.concatenate(found_ids), return_index=True)
    predictions = Predictions.join(parts)
    parts.clear()  # Before the sorted copy is made.
    return Survey(suggester, fitted.voters, image_ids, predictions[order], cells)


def _detector(project: Project, labels: Labels, ids: Ints, rows: NDArray[np.float16]) -> Detector | None:
    """`ids` and `rows` are a random sample of the unlabelled images."""
    if project.novelty_score == Project.NoveltyScore.OFF:
        return None
    groups = dict(Image.objects.filter(pk__in=ids.tolist()).values_list("pk", "group"))
    return fit_detector(
        labels.features,
        labels.classes,
        labels.groups,
        score=project.novelty_score,
        pool=Pool(rows.astype(np.float32), np.isin([groups.get(pk, 0) for pk in ids.tolist()], labels.groups)),
        class_missing=labels.class_missing,
    )


def _sources(project: Project) -> list[Source]:
    places, class_count = class_places(project), len(project.classes)

    def today(past: logits.Logits) -> Round:
        columns = [places[class_id] for class_id in past.class_ids]
        return Round(past.image_ids, remap_classes(past.logits, columns, class_count), past.seen_ids)

    # A round that knew a class which has been withdrawn since says nothing of today's.
    usable = (
        [past for past in logits.recent(project, source=name) if set(past.class_ids) <= set(places)]
        for name in logits.sources(project)
    )
    return [StoredRounds([today(past) for past in rounds]) for rounds in usable if rounds]
