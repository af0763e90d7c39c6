from django.db import models
from django.utils import timezone

from labeler.models.projects import Project


class Encoding(models.Model):
    """One way of turning a project's images into vectors. Vectors of two encodings are never compared."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="encodings")
    backbone = models.CharField(max_length=500)
    region = models.JSONField(null=True, blank=True)
    white_level = models.PositiveIntegerField(null=True, blank=True)
    version = models.CharField(max_length=200, blank=True)  # The encoder's, from the first vector on.
    active = models.BooleanField(default=False)  # Suggestions are made from this one.
    used = models.DateTimeField(default=timezone.now)  # The longest unused are deleted first.
    problem = models.TextField(blank=True)  # Why its backbone cannot be loaded.

    awaits_comparison = models.BooleanField(default=False)
    held_out_error = models.FloatField(null=True, blank=True)
    compared_labels = models.PositiveIntegerField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project"], condition=models.Q(active=True), name="one_active_encoding")
        ]


class VectorChunk(models.Model):
    """A stored .npy file of float16 vectors. Its first `count` rows are in use. It is never written again."""

    encoding = models.ForeignKey(Encoding, models.CASCADE, related_name="chunks")
    file = models.CharField(max_length=200)
    format = models.PositiveSmallIntegerField()
    count = models.PositiveIntegerField()
    packed_ids = models.BinaryField()  # Each row's image, as little-endian int64.


class EmbeddingClaim(models.Model):
    """The images that a job is embedding. Other workers leave them alone for as long as it runs."""

    job = models.OneToOneField("Job", models.CASCADE, primary_key=True, related_name="+")
    encoding = models.ForeignKey(Encoding, models.CASCADE, related_name="claims")
    packed_ids = models.BinaryField()


class Sketch(models.Model):
    """A stored file with the quantised embedding of each image that was embedded when the file was made."""

    project = models.OneToOneField(Project, models.CASCADE, related_name="+")
    encoding = models.ForeignKey(Encoding, models.SET_NULL, null=True, related_name="+")
    file = models.CharField(max_length=200)
    count = models.PositiveIntegerField()
