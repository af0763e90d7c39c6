from django.db import models

from labeler.models.images import Image
from labeler.models.projects import Project


class Tag(models.Model):
    """A scene or a kind of defect. An image has any number, beside its class."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="tags")
    name = models.CharField(max_length=100)
    images = models.ManyToManyField(Image, through="Tagging", related_name="tags")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="tag_name_once")]


class Tagging(models.Model):
    tag = models.ForeignKey(Tag, models.CASCADE, db_index=False)
    image = models.ForeignKey(Image, models.CASCADE)
    action = models.ForeignKey("Action", models.CASCADE, related_name="taggings")  # Undoing it removes the tag.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tag", "image"], name="tagged_once")]


class Untagging(models.Model):
    """A tag that was taken off an image. Undoing the action puts it back."""

    action = models.ForeignKey("Action", models.CASCADE, related_name="untaggings")
    tag = models.ForeignKey(Tag, models.CASCADE, related_name="+", db_index=False)
    image = models.ForeignKey(Image, models.CASCADE, related_name="+")
    tagged_by = models.ForeignKey("Action", models.CASCADE, related_name="+")
