from django.db import models

from labeler.models.projects import Project


class LogitRound(models.Model):
    """What one source, such as the specialist, made of a project's images at one time."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="logit_rounds")
    source = models.CharField(max_length=30)
    created = models.DateTimeField(auto_now_add=True)
    file = models.CharField(max_length=200)
    label_count = models.PositiveIntegerField()  # How many labels the source has learned from.
    # What the source needs to go on from this round: a stored file, and the conditions under which it holds.
    state_file = models.CharField(max_length=200, blank=True)
    conditions = models.JSONField(default=dict, blank=True)
