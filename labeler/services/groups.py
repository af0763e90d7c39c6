"""Which group each new image goes to.

Groups are planned from names alone, as far ahead as the caller can see, and stored with their first image.
Two groups never merge, so a fixed camera's look-alikes cannot chain into one giant group.
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from math import isqrt
from typing import NamedTuple

from labeler.models.images import Group
from labeler.models.projects import Project
from labeler.services import bulk, naming, splits

SHORTEST_STRETCH = 3
LONGEST_SHORT_CLIP = 100  # Frames. A clip of no more is never cut.
STORED = ("name", "split", "sequence", "first", "last", "size")


@dataclass(eq=False, slots=True)
class Plan:
    """A group that is stored, or will be once an image needs it."""

    name: str
    split: str = ""
    sequence: str = ""
    first: int = 0
    last: int = 0
    size: int = 0
    pk: int | None = None
    grown: bool = False
    strata: set[str] = field(default_factory=set)


class Place(NamedTuple):
    group: Plan
    frame: int | None


class Member(NamedTuple):
    number: int
    path: str
    stratum: str


def stretch_length(pool: int) -> int:
    """Long, so that few neighbours are parted, yet short enough to leave `pool` images ten stretches."""
    return max(SHORTEST_STRETCH, min(pool // 10, 2 * isqrt(pool)))


class Planner:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.reader = naming.Reader(project)
        self.places: dict[str, Place] = {}
        self.dealer: splits.Dealer | None = None

    def plan(self, paths: Iterable[str], group_names: dict[str, str] | None = None) -> None:
        """Replace the plan with one for these paths. `group_names` overrules what a path says."""
        names = {path: self.reader.name(path) for path in paths}
        for path, group_name in (group_names or {}).items():
            names[path] = naming.Name(names[path].stratum, group_name)
        pools = Counter(name.stratum for name in names.values())
        runs: dict[tuple[str, bool], list[Member]] = defaultdict(list)
        for path, name in names.items():
            if name.number is not None:
                runs[name.key, name.is_clip].append(Member(name.number, path, name.stratum))

        self.places = {}
        stretches: dict[str, list[Plan]] = defaultdict(list)
        for stored in self._stored("sequence", {key for key, _ in runs}):
            stretches[stored.sequence].append(stored)
        for (key, is_clip), members in runs.items():
            self._cut(key, sorted(members), stretches[key], pools, is_clip=is_clip)
        unnumbered = {path: name for path, name in names.items() if name.number is None}
        named = {stored.name: stored for stored in self._stored("name", {name.key for name in unnumbered.values()})}
        for path, name in unnumbered.items():
            self.places[path] = Place(named.setdefault(name.key, Plan(name.key)), None)

        for path, place in self.places.items():
            place.group.strata.add(names[path].stratum)
        self.dealer = splits.Dealer(self.project, pools)
        undealt = dict.fromkeys(place.group for place in self.places.values() if not place.group.split)
        # The rarest class chooses first: the common ones have groups enough left to even things out.
        for group in sorted(undealt, key=lambda group: min(pools[stratum] for stratum in group.strata)):
            group.split = self.dealer.deal(sorted(group.strata, key=lambda stratum: (pools[stratum], stratum)))

    def store(self, groups: Iterable[Plan]) -> None:
        """See that these groups have rows. Call it with the project locked."""
        groups = list(dict.fromkeys(groups))
        for group in groups:
            if group.pk and group.grown:
                Group.objects.filter(pk=group.pk).update(first=group.first, last=group.last, size=group.size)
            group.grown = False
        # Read even the stored ones again: a label file may have moved them since they were planned.
        rows = {row.name: row for row in self._stored("name", {group.name for group in groups})}
        if new := {group.name: group for group in groups if group.name not in rows}:
            values = [(self.project.pk, True, *(getattr(group, name) for name in STORED)) for group in new.values()]
            bulk.insert(Group, ("project_id", "scores", *STORED), values)
            rows |= {row.name: row for row in self._stored("name", new)}
        for group in groups:
            group.pk, group.split = rows[group.name].pk, rows[group.name].split
        if self.dealer:
            self.dealer.save()

    def _stored(self, column: str, values: Iterable[str]) -> list[Plan]:
        rows = self.project.groups.values_list(*STORED, "pk")
        return [Plan(*row) for batch in bulk.batches(values) for row in rows.filter(**{f"{column}__in": batch})]

    def _cut(
        self, key: str, members: list[Member], stretches: list[Plan], pools: Counter[str], *, is_clip: bool
    ) -> None:
        """Share a sequence's frames, in order, among the stretches that it has and new ones."""
        stretches.sort(key=lambda stretch: stretch.first)
        held = sum(stretch.size for stretch in stretches)
        lengths = {member.stratum: 0 for member in members}
        pool = sum(pools[stratum] for stratum in lengths)
        whole = is_clip and len(stretches) <= 1
        if whole:
            fresh = [m for m in members if not stretches or not stretches[0].first <= m.number <= stretches[0].last]
            whole = max(held + len(fresh), len(members)) <= max(LONGEST_SHORT_CLIP, pool // 5)
        if whole:
            stretches[:] = stretches or [Plan(key, sequence=key, first=members[0].number, last=members[0].number - 1)]
            self._extend(stretches[0], members)
            return

        lengths = {stratum: stretch_length(max(pools[stratum], held)) for stratum in lengths}
        longest = max(lengths.values())
        starts = [stretch.first for stretch in stretches]
        by_stretch: dict[tuple[int, bool], list[Member]] = defaultdict(list)
        for member in members:
            index = bisect_right(starts, member.number) - 1
            by_stretch[index, index >= 0 and member.number <= stretches[index].last].append(member)
        for (index, inside), run in by_stretch.items():
            before = stretches[index] if index >= 0 else None
            # Frames that fill a stretch in join it, unless it was a few far apart and would swallow the recording.
            room = 0 if before is None else max(before.size, 8 * longest) if inside else longest - before.size
            if before and len(run) <= room:
                self._extend(before, run)
                continue
            for piece in _pieces(run, lengths):
                first = piece[0].number
                self._extend(Plan(f"{key} from {first}", sequence=key, first=first, last=first - 1), piece)

    def _extend(self, group: Plan, members: list[Member]) -> None:
        if added := sum(not group.first <= member.number <= group.last for member in members):
            group.first, group.last = min(group.first, members[0].number), max(group.last, members[-1].number)
            group.size += added
            group.grown = True
        for member in members:
            self.places[member.path] = Place(group, member.number)


def _pieces(members: list[Member], lengths: dict[str, int]) -> list[list[Member]]:
    """End a piece when any class has filled its length, but let no rare class shred a long recording."""
    shortest = max(lengths.values()) // 8
    pieces: list[list[Member]] = [[]]
    counts: Counter[str] = Counter()
    full = False
    for member in members:
        if full and len(pieces[-1]) >= shortest and member.number != pieces[-1][-1].number:
            pieces.append([])
            counts, full = Counter(), False
        pieces[-1].append(member)
        counts[member.stratum] += 1
        full = full or counts[member.stratum] >= lengths[member.stratum]
    return pieces
