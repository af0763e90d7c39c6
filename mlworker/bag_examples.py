"""People's labels, tags and boxes as the arrays that learners of bags take."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from labeler.models import Project
from labeler.services.defects.defect_examples import Example
from labeler.services.defects.defects import FEWEST_TO_LEARN
from mlworker.ml.core.arrays import Ints
from mlworker.ml.defects.mil.bags import NO, UNKNOWN, YES, Bag, Targets
from station import geometry

MOST_BYTES = 768 * 10**6  # Of the bags that are held in memory. It is under the least storage that can be set.
MOST_TAGS = 16


@dataclass(frozen=True)
class LabelledBags:
    """A training set. `examples` and `bags` are in the same order."""

    project: Project
    examples: list[Example]
    bags: list[Bag]

    def where(self, wanted: Callable[[Example], bool]) -> "LabelledBags":
        kept = [wanted(example) for example in self.examples]
        return LabelledBags(self.project, list(compress(self.examples, kept)), list(compress(self.bags, kept)))

    def is_good(self, example: Example) -> bool:
        return example.class_id == self.project.pass_class_id

    def has_both(self, fewest: int) -> bool:
        """Whether there are at least `fewest` good images, and as many defective images."""
        sides = [self.is_good(example) for example in self.examples if example.class_id]
        return min(sides.count(True), sides.count(False)) >= fewest

    @property
    def image_ids(self) -> list[int]:
        return [example.image_id for example in self.examples]

    @property
    def groups(self) -> Ints:
        return np.array([example.group_id for example in self.examples])

    @cached_property
    def class_ids(self) -> list[int]:
        """The pass class, and then the defect classes that have an example."""
        present = {example.class_id for example in self.examples}
        passing = self.project.pass_class_id or 0
        return [passing, *(each.pk for each in self.project.classes if each.pk in present - {passing})]

    @property
    def defect_count(self) -> int:
        return len(self.class_ids) - 1

    @cached_property
    def tag_ids(self) -> list[int]:
        """The commonest of the tags that have enough examples for and against."""
        columns = {tag: self._tag_column(tag) for tag in sorted(set().union(*(each.tags for each in self.examples)))}
        enough = [tag for tag, column in columns.items() if min(column.count(YES), column.count(NO)) >= FEWEST_TO_LEARN]
        return sorted(enough, key=lambda tag: -columns[tag].count(YES))[:MOST_TAGS]

    def targets(self, *, with_tags: bool = True) -> Targets:
        by_class = [
            [UNKNOWN if each.class_id is None else int(each.class_id == class_id) for each in self.examples]
            for class_id in self.class_ids[1:]
        ]
        return np.array(by_class + [self._tag_column(tag) for tag in self.tag_ids if with_tags], np.int8).T

    def _tag_column(self, tag: int) -> list[int]:
        return [
            YES if tag in each.tags else NO if each.is_complete or tag in each.not_tags else UNKNOWN
            for each in self.examples
        ]


def collect_bags(project: Project, examples: Sequence[Example], bags: Iterable[tuple[int, Bag]]) -> LabelledBags:
    """`bags` come in the order of `examples`, and are taken until they fill MOST_BYTES."""
    by_image = {each.image_id: each for each in examples}
    labelled, size = LabelledBags(project, [], []), 0
    left, top, right, bottom = project.region or geometry.WHOLE_FRAME
    for image_id, bag in bags:
        within_region = (np.reshape(by_image[image_id].boxes, (-1, 2)) - (left, top)) / (right - left, bottom - top)
        labelled.examples.append(by_image[image_id])
        labelled.bags.append(bag.with_boxes(within_region))
        if (size := size + bag.grid.nbytes) >= MOST_BYTES:
            break
    return labelled
