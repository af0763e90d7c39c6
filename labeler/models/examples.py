from django.db import models

from labeler.models.images import Image
from labeler.models.projects import Project


class Example(models.Model):
    """An image that the guideline shows, under whichever class people have given it."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="examples")
    image = models.OneToOneField(Image, models.CASCADE, related_name="example")
    caption = models.CharField(max_length=300, blank=True)
