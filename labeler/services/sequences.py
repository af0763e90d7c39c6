"""The frames just before and after an image."""

import re

from labeler.models.images import Image

REACH = 5


def around(image: Image) -> tuple[list[Image], list[Image]]:
    """Those before and those after, nearest first. An image that is in no video or numbered sequence has none."""
    if image.frame is None:
        return [], []
    # Duplicates can join two clips in one group, so the name up to the number must match too.
    stem = re.sub(r"\d+\D*$", "", image.path.rpartition(".")[0])
    clip = Image.objects.filter(group=image.group_id, path__startswith=stem)
    before = clip.filter(frame__lt=image.frame).order_by("-frame", "pk")
    after = clip.filter(frame__gt=image.frame).order_by("frame", "pk")
    return list(before[:REACH]), list(after[:REACH])
