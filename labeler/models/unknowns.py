from django.db import models

from labeler.models.labels import Action
from labeler.models.projects import Project


class NoveltyCheck(models.Model):
    """What the last refresh found unlike all the labelled images."""

    class Rule(models.TextChoices):
        CROSS_CLASS = "cross_class", "by leaving each class out in turn"
        HELD_OUT = "held_out", "from the scores of held-out groups"
        MISSING_CLASS = "missing_class", "low, because a class has no label yet"

    project = models.OneToOneField(Project, models.CASCADE, related_name="+")
    rule = models.CharField(max_length=20, choices=Rule)  # How its threshold was set.
    scored = models.PositiveIntegerField()  # Embedded images with no label.
    packed_ids = models.BinaryField()  # The unfamiliar ones, as little-endian int64.
    by_arrival = models.JSONField()  # For runs of images in the order of import: [images so far, median, high].


class Discovery(models.Model):
    """The last search for clusters among a project's unfamiliar images."""

    class Method(models.TextChoices):
        LINKAGE = "linkage", "Ward linkage"
        MIXTURE = "mixture", "Bayesian mixture"

    project = models.OneToOneField(Project, models.CASCADE, related_name="+")
    method = models.CharField(max_length=10, choices=Method, default=Method.LINKAGE)
    packed_ids = models.BinaryField(default=b"")  # All the images that it searched, the strays too.


class Cluster(models.Model):
    """Unfamiliar images that look alike. Its members never change, so a decision is about what the reviewer saw."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="clusters", db_index=False)
    number = models.PositiveIntegerField()
    packed_ids = models.BinaryField()  # Most typical first.
    replaced = models.DateTimeField(null=True, blank=True)  # By a later search. It can still be decided for a while.
    decision = models.ForeignKey(Action, models.SET_NULL, null=True, blank=True, related_name="+")
    new_class_id = models.BigIntegerField(null=True, blank=True)  # No key, since it must not follow a merge.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "number"], name="cluster_number_once")]
