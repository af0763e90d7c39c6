"""The admin's group pattern."""

from collections import defaultdict
from copy import copy

from django.db import transaction

from labeler.models import Group, Image, Project
from labeler.services.common import bulk, change_log
from labeler.services.images import naming, splits
from labeler.validation import validate
from station.errors import Refusal

GROUPS_A_TRANSACTION = 200


def set_pattern(*, project: Project, pattern: str, regroup: bool = False) -> None:
    """Group the images that come from now on by what the pattern captures.

    Images that are here already keep their splits, so their new groups may reach across splits and stop scoring.
    That cannot be undone, and happens only with `regroup`.
    """
    if pattern == project.group_pattern:
        return
    proposed = copy(project)
    proposed.group_pattern = pattern
    validate(proposed)
    parser = naming.PathParser(proposed)
    members: dict[str, list[int]] = defaultdict(list)
    splits_of: dict[str, set[str]] = defaultdict(set)
    for pk, path, split in project.images.values_list("pk", "path", "split").iterator() if pattern else ():
        if key := parser.pattern_key(path):
            members[key].append(pk)
            splits_of[key].add(split)
    if (leaking := sum(len(found) > 1 for found in splits_of.values())) and not regroup:
        raise Refusal(
            f"{leaking:,} of the {len(members):,} groups that this pattern makes have images in more than one split "
            "already. Splits never change, so those groups would stop scoring models. Choose to regroup "
            "(--regroup) if you accept that, or import into a new project with the pattern set."
        )
    for keys in bulk.batches(members, GROUPS_A_TRANSACTION):
        with transaction.atomic():
            project.lock()
            groups = {
                key: project.groups.get_or_create(name=key, defaults={"split": min(splits_of[key])})[0] for key in keys
            }
            for key, group in groups.items():
                for batch in bulk.batches(members[key]):
                    # Images that leaked between splits in their old group must not score in the new one.
                    if Image.objects.filter(pk__in=batch, group__scores=False).exists():
                        Group.objects.filter(pk=group.pk).update(scores=False)
                    Image.objects.filter(pk__in=batch).update(group=group)
            splits.stop_scoring_if_leaking([group.pk for group in groups.values()])
    with transaction.atomic():
        project.lock()
        project.groups.filter(images=None).delete()
        project.group_pattern = pattern
        change_log.save_settings(project, project, ["group_pattern"])
