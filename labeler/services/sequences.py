"""The frames just before and after an image."""

from labeler.models.images import Image

REACH = 5


def around(image: Image) -> tuple[list[Image], list[Image]]:
    """Those before and those after, nearest first. An image that is in no video or numbered sequence has none."""
    if image.frame is None:
        return [], []
    group = image.group
    # A long recording is cut into several groups.
    stretches = group.project.groups.filter(sequence=group.sequence) if group.sequence else [group]
    clip = Image.objects.filter(group__in=stretches)
    before = clip.filter(frame__lt=image.frame).order_by("-frame", "pk")
    after = clip.filter(frame__gt=image.frame).order_by("frame", "pk")
    return list(before[:REACH]), list(after[:REACH])
