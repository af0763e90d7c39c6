from django.db import models

from labeler.models.images import Split
from labeler.models.labels import Action, Decision, Origin
from labeler.models.projects import ImageClass, Project


class LabelUpload(models.Model):
    """A label file that waits while its preview is looked at."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="label_uploads")
    name = models.CharField(max_length=255)
    file = models.CharField(max_length=200)
    created = models.DateTimeField(auto_now_add=True)


class LabelImport(models.Model):
    """A label file that was imported."""

    action = models.OneToOneField(Action, models.CASCADE, related_name="label_import")
    name = models.CharField(max_length=255)
    counts = models.JSONField(default=dict)  # Empty while it runs, and if it was cut off.
    digest = models.CharField(max_length=64, blank=True)  # Of its bytes, name and options, once it has finished.


class RepeatedLabel(Decision):
    """An import gave a label that the image had already. It becomes a Label if that one is undone."""

    image_class = models.ForeignKey(ImageClass, models.DO_NOTHING, related_name="+", db_index=False)
    origin = models.CharField(max_length=10, choices=Origin)
    opinion = models.BooleanField(default=False)
    confidence = models.FloatField(null=True, blank=True)
    author = models.CharField(max_length=150, blank=True)


class GivenSplit(Decision):
    """A label file gave the image its split. Undo puts the former one back."""

    before = models.CharField(max_length=5, choices=Split)


class ImportedNote(Decision):
    """A remark on an image, from a label file."""

    note = models.TextField()
