"""Renaming and merging classes. Labels, suggestions and models name a class by its id, so they follow."""

from django.db import transaction
from django.db.models import ManyToOneRel

from labeler.models import ImageClass, Project, Rejection
from labeler.services.common import change_log
from labeler.services.jobs import jobs
from labeler.services.projects import classes, renaming
from station.errors import Refusal

UNMERGED_TABLES = ("Audit", "Draw")  # A certificate says what was audited at the time.


@transaction.atomic
def rename(*, project: Project, class_id: int, name: str) -> ImageClass:
    project.lock()
    renaming.announce(project)
    renamed = classes.unmerged(project, class_id)
    taken = {classes.comparable(other.name) for other in project.classes if other != renamed}
    name = classes.checked_name(name, taken)
    classes.forget_former(project, [name])
    former_names = (*renamed.former_names, renamed.name)
    renamed.former_names = [former for former in former_names if classes.comparable(former) != classes.comparable(name)]
    change_log.record(project, "Class renamed", renamed.name, name)
    renamed.name = name
    renamed.save()
    del project.classes
    return renamed


@transaction.atomic
def merge(*, project: Project, class_id: int, into_id: int) -> ImageClass:
    """Give everything of one class to another. It cannot be undone."""
    project.lock()
    renaming.announce(project)
    gone, kept = classes.unmerged(project, class_id), classes.unmerged(project, into_id)
    if gone == kept:
        raise Refusal("Choose two different classes.")
    if len(project.classes) <= classes.FEWEST_CLASSES:
        raise Refusal("A project needs at least two classes. Add another before you merge these.")
    # A rejection of either class says nothing about the merged one.
    Rejection.objects.filter(image_class__in=(gone, kept)).delete()
    for link in ImageClass._meta.get_fields(include_hidden=True):
        if isinstance(link, ManyToOneRel) and (model := link.field.model).__name__ not in UNMERGED_TABLES:
            model._default_manager.filter(**{link.field.name: gone}).update(**{link.field.name: kept})
    kept.former_names = [*kept.former_names, *gone.former_names, gone.name]
    gone.merged_into = kept
    change_log.record(project, "Class merged", gone.name, kept.name)
    ImageClass.objects.bulk_update([kept, gone], ["former_names", "merged_into"])
    project.refresh_from_db(fields=["pass_class"])
    del project.classes
    jobs.request_refresh(project)
    return kept


@transaction.atomic
def withdraw(*, project: Project, image_class: ImageClass) -> None:
    """Take a class that has no labels off the list. History names it, so its row stays, as merged into itself."""
    project.lock()
    image_class.merged_into = image_class
    image_class.save(update_fields=["merged_into"])
    change_log.record(project, "Class withdrawn", image_class.name, "")
