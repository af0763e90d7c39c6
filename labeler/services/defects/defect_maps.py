"""Storing and reading each image's defect map."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from django.db import transaction
from numpy.typing import NDArray

from labeler.models import DefectMap, DefectSetup, Project, Skip, TagSuggestion
from labeler.models.labels import UNLABELLED
from labeler.services.common import bulk
from labeler.services.defects import defect_rounds
from labeler.services.labelling import tiles
from labeler.services.suggestions import junk
from labeler.services.suggestions.logits import Logits

STEPS = 8  # Heat is stored in a byte, in so many steps to one unit of log odds.
LARGEST_LOG_ODDS = 12.0  # More is noise, and would outweigh every other source of logits.
ODDS = np.dtype("<f4")

Floats = NDArray[np.float32]


class NewMap(NamedTuple):
    image_id: int
    odds: Floats  # For each defect class.
    heat: Floats  # [rows, columns]
    tags: dict[int, float]  # The confidence of each suggested tag, by id.


@transaction.atomic
def begin_round(*, setup: DefectSetup, learner: str, region: list[float] | None, conditions: dict[str, Any]) -> None:
    """Maps that were drawn in another way are deleted."""
    if (setup.learner, setup.conditions) != (learner, conditions):
        delete(setup.project_id)
    setup.round, setup.learner, setup.region, setup.conditions = setup.round + 1, learner, region, conditions
    setup.save(update_fields=["round", "learner", "region", "conditions"])


@transaction.atomic
def store(*, setup: DefectSetup, maps: Sequence[NewMap]) -> None:
    image_ids = [new.image_id for new in maps]
    DefectMap.objects.filter(pk__in=image_ids).delete()
    DefectMap.objects.bulk_create(
        DefectMap(
            image_id=new.image_id,
            project_id=setup.project_id,
            round=setup.round,
            score=float(new.odds.max()),
            packed_odds=new.odds.astype(ODDS).tobytes(),
            columns=new.heat.shape[1],
            packed_heat=np.clip(np.round(new.heat * STEPS), -127, 127).astype(np.int8).tobytes(),
        )
        for new in maps
    )
    TagSuggestion.objects.filter(image__in=image_ids).delete()
    suggested = [(new.image_id, *tag) for new in maps for tag in new.tags.items()]
    bulk.insert(TagSuggestion, ("image_id", "tag_id", "confidence"), suggested)


def delete(project_id: int) -> None:
    DefectMap.objects.filter(project=project_id).delete()
    TagSuggestion.objects.filter(tag__project=project_id).delete()


def heat_of(stored: DefectMap) -> Floats:
    """[rows, columns] over the setup's region: the log odds of a defect, were the best patches all like this one."""
    return (np.frombuffer(stored.packed_heat, np.int8).reshape(-1, stored.columns) / STEPS).astype(np.float32)


def as_logits(setup: DefectSetup, class_ids: Sequence[int]) -> Logits:
    """The pass class comes first. No image counts as trained on: each is scored without its group's labels."""
    rows = DefectMap.objects.filter(project=setup.project_id).order_by("pk").values_list("pk", "round", "packed_odds")
    image_ids, rounds, packed = zip(*rows.iterator(), strict=True)
    odds = np.frombuffer(b"".join(packed), ODDS).reshape(len(image_ids), -1)
    excess = (odds.max(axis=1, keepdims=True) - LARGEST_LOG_ODDS).clip(0)
    values = np.pad(odds - excess, [(0, 0), (1, 0)]).clip(-LARGEST_LOG_ODDS)
    ages = setup.round - np.array(rounds, np.int32)
    return Logits(np.array(image_ids, np.int64), np.array(class_ids, np.int64), values, ages, np.empty(0, np.int64))


def suspects(project: Project, *, after: tiles.Cursor | None, count: int) -> tiles.Page:
    """The images with no label, most like a defect first."""
    rows = project.defect_maps.filter(image__origin=UNLABELLED).exclude(image__in=junk.images(project))
    return tiles.page(project, rows, order="-score", image="image_id", after=after, count=count)


def top_suspect_ids(project: Project, count: int) -> list[int]:
    """To label first while too few defects are known for a vote: the images that lie farthest from good images."""
    setup = defect_rounds.setup_of(project)
    if setup is None or setup.learner != DefectSetup.Learner.GOOD_ONLY:
        return []
    skipped = Skip.objects.active_in(project).values("image")
    suspect = project.defect_maps.filter(image__origin=UNLABELLED, score__gt=0).exclude(image__in=skipped)
    return list(suspect.order_by("-score").values_list("pk", flat=True)[:count])
