"""Tells the features that keep names as they were, such as a certificate, that a name is about to change."""

from django.utils.module_loading import import_string

from labeler.models import Project


def announce(project: Project) -> None:
    """Call it before the project or a class is renamed or merged, in the same transaction."""
    # By name, since those features import this package.
    for listener in import_string("labeler.services.listeners.BEFORE_RENAMING"):
        listener(project)
