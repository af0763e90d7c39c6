"""The frames just before and after an image."""

from labeler.models.images import Group, Image

REACH = 5


def around(image: Image) -> tuple[list[Image], list[Image]]:
    """Those before and those after, nearest first. An image that is in no video or numbered sequence has none."""
    if image.frame is None:
        return [], []
    groups = [image.group]
    if image.group.sequence:  # A long recording is cut into stretches.
        stretches = Group.objects.filter(project=image.project_id, sequence=image.group.sequence)
        groups += stretches.filter(last__lt=image.frame).order_by("-last")[:1]
        groups += stretches.filter(first__gt=image.frame).order_by("first")[:1]
    clip = Image.objects.filter(group__in=groups)
    before = clip.filter(frame__lt=image.frame).order_by("-frame", "pk")
    after = clip.filter(frame__gt=image.frame).order_by("frame", "pk")
    return list(before[:REACH]), list(after[:REACH])
