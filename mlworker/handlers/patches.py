"""One round of the defect maps: fit a detector to the labels, and draw the maps with it."""

from collections.abc import Iterator
from time import monotonic
from typing import Any

import numpy as np
from scipy.special import expit

from labeler.models.defects import DefectSetup
from labeler.models.images import Split
from labeler.services.common import bulk
from labeler.services.defects import defect_examples, defect_maps, defect_rounds, defects
from labeler.services.defects.defect_maps import NewMap
from labeler.services.jobs import jobs
from labeler.services.jobs.attempts import Attempt
from labeler.services.suggestions import logits
from mlworker.bag_examples import Lesson, collect_bags
from mlworker.giving_way import GaveWay, Reporter
from mlworker.ml.defects.mil.bags import Bag
from mlworker.ml.defects.mil.detector import Detector, fit_good_only, fit_top_k
from mlworker.patch_cache import PatchCache
from station.errors import Refusal

# A round embeds as many more images as have a map, within these bounds, so that the first maps come soon.
FEWEST_EMBEDDED, MOST_EMBEDDED = 300, 5_000
MAPS_A_BATCH = 200


def run(attempt: Attempt) -> dict[str, Any]:
    setup = defect_rounds.setup_of(attempt.project)
    if setup is None:
        return {}
    if reason := defects.why_not_start(attempt.project):
        raise Refusal(reason)
    try:
        return _Round(attempt, setup).run()
    except GaveWay:
        attempt.continue_later()  # A person waits for the other job, and the bags so far are stored.
        return {}


class _Round:
    def __init__(self, attempt: Attempt, setup: DefectSetup) -> None:
        self.attempt, self.setup, self.project = attempt, setup, attempt.project
        self.shelf = PatchCache(attempt, setup)
        self.report = Reporter(attempt)

    def run(self) -> dict[str, Any]:
        examples = defect_examples.examples(self.project)
        bags = self.counted([each.image_id for each in examples], 0, "Embedding labelled images", must_keep=True)
        # What the patches suggest may be trained on, so they learn nothing from the test labels.
        labelled = collect_bags(self.project, examples, bags)
        lesson, started = labelled.where(lambda each: each.split != Split.TEST), monotonic()
        if not lesson.has_both(defects.FEWEST_TO_LEARN):
            # This detector makes no suggestions, so it may have every good image.
            lesson = labelled.where(labelled.is_good)
        is_taught = len(lesson.class_ids) > 1
        learner = DefectSetup.Learner.TOP_K if is_taught else DefectSetup.Learner.GOOD_ONLY
        detector, held_out = self.fit(lesson)
        fitted = monotonic()

        conditions = {"bags": self.shelf.version, "classes": lesson.class_ids}
        with self.attempt.publishing(gain=False):
            defect_maps.begin_round(
                setup=self.setup, learner=learner, region=self.project.region, conditions=conditions
            )
        chosen, unmapped = self.choose()
        maps = (
            _map_of(pk, held_out.get(pk, detector), bag, lesson.tag_ids if is_taught else [])
            for pk, bag in self.counted(chosen, 0.5, "Drawing maps")
        )
        for batch in bulk.batches(maps, MAPS_A_BATCH):
            with self.attempt.publishing(gain=False):
                defect_maps.store(setup=self.setup, maps=batch)
        result = {
            "learner": learner.value,
            "labels": len(lesson.examples),
            "mapped": self.project.defect_maps.count(),
            "unreadable": len(self.shelf.unreadable),
            "fitting_seconds": round(fitted - started, 1),
        }
        goes_on = bool(unmapped - set(chosen)) and bool(unmapped.intersection(chosen) - self.shelf.unreadable)
        self.publish(lesson.class_ids, result, goes_on=goes_on)
        return result

    def counted(
        self, ids: list[int], start: float, doing: str, *, must_keep: bool = False
    ) -> Iterator[tuple[int, Bag]]:
        for done, found in enumerate(self.shelf.bags(ids, must_keep=must_keep)):
            self.report(start + 0.45 * done / len(ids), f"{doing}: {done:,} of {len(ids):,}")
            yield found

    def fit(self, lesson: Lesson) -> tuple[Detector, dict[int, Detector]]:
        """Also, by image, a detector that has not seen its label."""
        if len(lesson.examples) < defects.FEWEST_TO_LEARN:
            raise Refusal("The stored files of the good images are missing or damaged. Import those images again.")
        self.attempt.report(0.45, "Learning where the defects are")
        fitted: tuple[Detector, Any]
        if class_count := len(lesson.class_ids) - 1:
            fitted = fit_top_k(lesson.bags, lesson.targets(), lesson.groups, class_count)
        else:
            fitted = fit_good_only(lesson.bags, lesson.groups)
        return fitted[0], dict(zip(lesson.image_ids, fitted[1], strict=True))

    def choose(self) -> tuple[list[int], set[int]]:
        """The images with a stored bag and some others, oldest map first. Also those that have no map."""
        drawn = dict(self.project.defect_maps.values_list("pk", "round"))
        every = list(self.project.images.order_by("shuffle").values_list("pk", flat=True))
        others = sorted((pk for pk in every if pk not in self.shelf.stored), key=lambda pk: drawn.get(pk, 0))
        unmapped = set(every) - set(drawn)
        most = min(max(len(drawn), FEWEST_EMBEDDED), MOST_EMBEDDED)
        return [*self.shelf.stored, *others[:most]], unmapped

    def publish(self, class_ids: list[int], result: dict[str, Any], *, goes_on: bool) -> None:
        stored = None
        if len(class_ids) > 1 and _is_driving(self.setup):
            values = defect_maps.as_logits(self.setup, class_ids)
            stored = logits.write(
                project=self.project, source=logits.PATCHES, logits=values, conditions={"classes": class_ids}
            )
        with self.attempt.publishing():
            if stored and _is_driving(self.setup):
                logits.publish(stored=stored)
            elif len(class_ids) == 1:
                logits.withdraw(project=self.project, source=logits.PATCHES)  # Its refresh asks about the suspects.
            if goes_on:
                jobs.ensure(project=self.project, kind=defect_rounds.KIND)
            self.attempt.finish(result)


def _is_driving(setup: DefectSetup) -> bool:
    return DefectSetup.objects.filter(pk=setup.pk, driving=True).exists()


def _map_of(image_id: int, detector: Detector, bag: Bag, tag_ids: list[int]) -> NewMap:
    odds, heat = detector.find(bag)
    class_count = len(odds) - len(tag_ids)
    tags = {tag: float(expit(each)) for tag, each in zip(tag_ids, odds[class_count:], strict=True) if each > 0}
    return NewMap(image_id, odds[:class_count], np.max(heat[:class_count], axis=0), tags)
