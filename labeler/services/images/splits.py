"""Train, val and test. An assigned split never changes, unless a file gives another before any training."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from django.db import transaction
from django.db.models import Count

from labeler.models import Group, Image, Project, Split, SplitTally
from labeler.models.jobs import Status
from labeler.services.common import bulk
from labeler.services.jobs import jobs
from station.errors import Refusal

SHARES: dict[str, float] = {Split.TRAIN: 0.7, Split.TEST: 0.15, Split.VAL: 0.15}
WHOLE_PROJECT = ""
TRAINING_JOBS = ("train", "specialist")


class Assigner:
    """Gives each new group the split that is furthest below its share, in the group's strata and in the project."""

    def __init__(self, project: Project, strata: Iterable[str]) -> None:
        self.project = project
        self.tallies: dict[str, Counter[str]] = defaultdict(Counter)
        self.changed: set[str] = set()
        for batch in bulk.batches({WHOLE_PROJECT, *strata}):
            for tally in SplitTally.objects.filter(project=project, stratum__in=batch):
                self.tallies[tally.stratum].update(tally.dealt)

    def assign(self, strata: list[str]) -> str:
        """The split for a group with images in these strata, the rarest first."""
        tallies = [self.tallies[stratum] for stratum in (*strata, WHOLE_PROJECT)]
        # A class must be in all three splits by its third group. A plain folder need not: it may hold a single clip.
        required = [self.tallies[stratum] for stratum in strata if stratum.startswith("class ")] + tallies[-1:]
        lacking = (split for tally in required for split in SHARES if not tally[split])
        split = next(lacking, None) or max(
            SHARES, key=lambda split: sum(SHARES[split] * (tally.total() + 1) - tally[split] for tally in tallies)
        )
        for tally in tallies:
            tally[split] += 1
        self.changed.update(strata, [WHOLE_PROJECT])
        return split

    def save(self) -> None:
        SplitTally.objects.bulk_create(
            [SplitTally(project=self.project, stratum=name, dealt=self.tallies[name]) for name in sorted(self.changed)],
            update_conflicts=True,
            unique_fields=["project", "stratum"],
            update_fields=["dealt"],
        )
        self.changed.clear()


class Given(NamedTuple):
    changed: int  # Images that moved to the split that was asked for.
    refused: int  # Images that keep another: a model has been trained, or an earlier file gave it.
    cut_groups: int  # Groups of these images that now reach across splits, and so score no model.


@transaction.atomic
def give(*, project: Project, splits: Mapping[int, str], dry_run: bool = False) -> Given:
    """Apply a file's splits, by image id. An image that the file leaves out follows its group."""
    if unknown := set(splits.values()) - set(Split.values):
        raise Refusal(f"“{min(unknown)}” is not a split. The splits are train, val and test.")
    frozen = is_frozen(project)
    accepted: dict[str, list[int]] = defaultdict(list)
    wanted_by_group: dict[int, Counter[str]] = defaultdict(Counter)
    changed = refused = 0
    for batch in bulk.batches(splits):
        rows = Image.objects.filter(pk__in=batch).values_list("pk", "project", "group", "split", "split_given")
        for pk, project_id, group_id, split, was_given in rows:
            if project_id != project.pk or (split != splits[pk] and (frozen or was_given)):
                refused += 1
                continue
            changed += split != splits[pk]
            accepted[splits[pk]].append(pk)
            wanted_by_group[group_id][splits[pk]] += 1
    for split, image_ids in accepted.items():
        for batch in bulk.batches(image_ids):
            Image.objects.filter(pk__in=batch).update(split=split, split_given=True)
    if not frozen:
        move_groups({group_id: votes.most_common(1)[0][0] for group_id, votes in wanted_by_group.items()})
    cut_groups = stop_scoring_if_leaking(wanted_by_group)
    if dry_run:
        transaction.set_rollback(True)
    elif changed:
        jobs.request_refresh(project)
    return Given(changed, refused, cut_groups)


def is_frozen(project: Project) -> bool:
    """Whether a model has learned from the splits as they are."""
    trainings = project.jobs.filter(kind__in=TRAINING_JOBS, status__in=(Status.RUNNING, Status.DONE))
    return trainings.exists() or project.trained_models.exists() or project.logit_rounds.exists()


def stop_scoring_if_leaking(group_ids: Collection[int]) -> int:
    """A group with images in more than one split leaks, so it stops scoring models. Gives the number of those."""
    count = 0
    for batch in bulk.batches(group_ids):
        spread = Image.objects.filter(group__in=batch).values("group").annotate(splits=Count("split", distinct=True))
        cut = list(spread.filter(splits__gt=1).values_list("group", flat=True))
        count += Group.objects.filter(pk__in=cut).update(scores=False)
    return count


def move_groups(splits: Mapping[int, str]) -> None:
    for split in Split.values:
        for batch in bulk.batches(group_id for group_id in splits if splits[group_id] == split):
            Group.objects.filter(pk__in=batch).update(split=split)
            Image.objects.filter(group__in=batch, split_given=False).update(split=split)
