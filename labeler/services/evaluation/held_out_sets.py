"""The blind queue that builds the held-out sets, and how many labels a claim needs."""

from bisect import bisect_left
from typing import Literal, NamedTuple

import numpy as np
from django.db import transaction
from django.db.models import Count, QuerySet

from labeler.models.images import Split
from labeler.models.labels import SCORING
from labeler.models.projects import Project
from labeler.models.queue import QueueItem, Reason
from labeler.services.evaluation import evaluation_sets, releases
from labeler.services.evaluation.evaluation_sets import Cases
from labeler.services.labelling import queue
from labeler.stats import intervals
from station.errors import Refusal

MOST_ASKS = 10_000
MEASURES = {"error": "of all images get a wrong class", "escapes": "of the bad images pass"}


class Claim(NamedTuple):
    status: Literal["shown", "needs_labels", "needs_groups", "not_met"]
    seen: float | None  # On the random draws so far.
    more_labels: int | None = None


def waiting(project: Project) -> QuerySet[QueueItem]:
    return project.queue_items.filter(reason=Reason.TEST, answer=None).exclude(image__origin__in=SCORING)


@transaction.atomic
def ask(*, project: Project, count: int, split: str = Split.TEST) -> None:
    """See that the split's next `count` random draws are in the label queue."""
    if not 1 <= count <= MOST_ASKS:
        raise Refusal(f"Ask for 1 to {MOST_ASKS:,} labels.")
    image_ids = [pk for (pk,) in evaluation_sets.next_undrawn(project, split, count, "pk")]
    if not image_ids:
        raise Refusal(f"Every {split} image that can score has a blind label. Import more clips to get more.")
    queue.add(project=project, image_ids=image_ids, reason=Reason.TEST)


def withdraw(*, project: Project) -> None:
    waiting(project).delete()


def claim(project: Project, found: Cases, *, measure: str, at_most: float) -> Claim:
    """Whether the random draws put the share's whole interval under `at_most`, and how many more would.

    The estimate takes the share to stay as it is now.
    """
    if not 0 < at_most < 1:
        raise Refusal("A claim is a share above 0% and below 100%.")
    draws, passing = found[found.random], releases.pass_index(project)
    counting = 1.0  # The share of new labels that bear on the claim.
    if measure == "escapes":
        if passing is None:
            raise Refusal("Only a project with a pass class has escapes.")
        counting = (np.count_nonzero(draws.truth != passing) + 1) / (len(draws) + 2)
        bad = draws[draws.truth != passing]
        seen = intervals.share(bad.passed, bad.groups)
    else:
        seen = intervals.share(~draws.right, draws.groups)
    if seen.high <= at_most:
        return Claim("shown", seen.value, 0)
    if (seen.value or 0) >= at_most:
        return Claim("not_met", seen.value)

    test_images = project.images.filter(split=Split.TEST, group__scores=True)
    sizes = np.array(test_images.values("group").annotate(size=Count("*")).values_list("size", flat=True), float)
    together = (sizes * (sizes - 1)).sum() / max(1, sizes.sum() * (sizes.sum() - 1))  # Two draws share a group.

    def is_enough(more: int) -> bool:
        images = seen.images + more * counting
        reached = (1 - (1 - min(1, images / sizes.sum())) ** sizes).sum()
        size = intervals.effective_size(images, reached, 1 + (images - 1) * together, seen.correlation)
        return intervals.bounds(seen.value or 0, size)[1] <= at_most

    # Chosen labels that the draws pass on their way count too, so this errs on the high side.
    possible = range(1, evaluation_sets.undrawn(project, Split.TEST).count() + 1)
    needed = bisect_left(possible, True, key=is_enough)
    if needed == len(possible):
        return Claim("needs_groups", seen.value)
    return Claim("needs_labels", seen.value, possible[needed])
