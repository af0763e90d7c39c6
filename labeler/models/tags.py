from django.db import models

from labeler.models.images import Image
from labeler.models.labels import Decision
from labeler.models.projects import Project


class Tag(models.Model):
    """A scene or a kind of defect. An image has any number, beside its class."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="tags")
    name = models.CharField(max_length=100)
    images = models.ManyToManyField(Image, through="Tagging", related_name="tags")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="tag_name_once")]


class TagChange(Decision):
    """A tag was put on the image, or taken off it."""

    tag = models.ForeignKey(Tag, models.CASCADE, related_name="+", db_index=False)
    added = models.BooleanField()


class Tagging(models.Model):
    """A tag that an image has now. Derived from the TagChange rows, by `tags.recompute` alone."""

    tag = models.ForeignKey(Tag, models.CASCADE, db_index=False)
    image = models.ForeignKey(Image, models.CASCADE)
    action = models.ForeignKey("Action", models.CASCADE, related_name="taggings")  # The first that gave it.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tag", "image"], name="tagged_once")]
