"""Groups of numbered frames, and labelling them by the run."""

from collections.abc import Mapping

from django.contrib.auth.models import User
from django.db.models import Count, Exists, OuterRef, QuerySet, Subquery

from labeler.models import Group, Image, ImageClass, Project
from labeler.models.labels import UNLABELLED
from labeler.services.labelling import bulk_labels, selections
from station.errors import Refusal

NUMBERED = Image.objects.filter(frame__isnull=False)


def listed(project: Project, *, unfinished: bool = False, name: str = "") -> QuerySet[Group]:
    """The groups that have numbered frames, each with its `frame_count` and how many of those are `labelled`."""
    frames = NUMBERED.filter(group=OuterRef("pk"))
    # Subqueries, where a join would count every clip's frames to list a page of them.
    counts = frames.values("group").annotate(frames=Count("pk"), labelled=Count("label"))
    groups = project.groups.filter(
        Exists(frames.filter(origin=UNLABELLED) if unfinished else frames), name__icontains=name
    )
    return groups.annotate(frame_count=Subquery(counts.values("frames")), labelled=Subquery(counts.values("labelled")))


def frame_ids(clip: Group) -> list[int]:
    return list(NUMBERED.filter(group=clip).order_by("frame", "pk").values_list("pk", flat=True))


def label_runs(
    *,
    project: Project,
    user: User,
    clip: Group,
    marks: Mapping[int, ImageClass],
    last: int | None = None,
    key: str = "",
) -> selections.Outcome:
    """Each mark (image id -> class) labels its frame and those up to the next mark, or through `last` or the clip.

    A run is a guess about the frames inside it, so it never replaces a label that a person gave singly.
    """
    frames = frame_ids(clip)
    if unknown := {*marks, *([last] if last else [])}.difference(frames):
        raise Refusal(f"Image {min(unknown)} is not a frame of this clip.")
    chosen: dict[int, ImageClass] = {}
    run_class = None
    for pk in frames[: frames.index(last) + 1] if last else frames:
        if run_class := marks.get(pk, run_class):
            chosen[pk] = run_class
    if not marks.keys() <= chosen.keys():
        raise Refusal("A mark lies beyond the last frame.")
    return bulk_labels.give(project=project, user=user, chosen=chosen, key=key)
