from django.db import models

from labeler.models.projects import Project


class Attribution(models.Model):
    """Who did something in a project that came from an archive. An archive makes no accounts, so this is a name."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="attributions", db_index=False)
    column = models.CharField(max_length=100)  # Such as `action.user`.
    row = models.BigIntegerField()
    name = models.CharField(max_length=150)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "column", "row"], name="attributed_once")]
