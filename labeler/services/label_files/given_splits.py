"""A label file's splits, applied so that they can be undone."""

from collections.abc import Mapping

from labeler.models.images import Group, Image
from labeler.models.label_files import FILE_ACTION, GivenSplit
from labeler.models.labels import Action
from labeler.services import bulk, splits


def give(*, action: Action, wished: Mapping[int, str]) -> splits.Given:
    """Call it in a transaction."""
    before = _dealt(wished)
    given = splits.give(project=action.project, splits=wished)
    taken = before.keys() - _dealt(before).keys()
    bulk.insert(GivenSplit, ("action_id", "image_id", "before"), [(action.pk, pk, before[pk]) for pk in sorted(taken)])
    return given


def take_back(*, action: Action) -> None:
    """Once a model has been trained they stay, or a later one could be tested on what it learned from."""
    if action.kind != FILE_ACTION or splits.is_frozen(action.project):
        return
    former = dict(action.givensplits.values_list("image__group", "before"))
    Image.objects.filter(pk__in=action.givensplits.values("image")).update(split_given=False)
    for batch in bulk.batches(former):
        Group.objects.filter(pk__in=batch).update(scores=True)
    splits.move_groups(former)
    splits.stop_scoring_cut(former)


def _dealt(images: Mapping[int, str]) -> dict[int, str]:
    """The splits of those of the images that no file has placed."""
    batches = (Image.objects.filter(pk__in=batch, split_given=False) for batch in bulk.batches(images))
    return {pk: split for batch in batches for pk, split in batch.values_list("pk", "split")}
