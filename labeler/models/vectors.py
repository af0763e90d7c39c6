from django.db import models

from labeler.models.projects import Project


class Encoding(models.Model):
    """One way of turning a project's images into vectors. Vectors of two encodings are never compared."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="encodings")
    backbone = models.CharField(max_length=500)
    region = models.JSONField(null=True, blank=True)
    version = models.CharField(max_length=200, blank=True)
    active = models.BooleanField(default=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project"], condition=models.Q(active=True), name="one_active_encoding")
        ]


class VectorChunk(models.Model):
    """A stored file of image ids and their float16 vectors."""

    encoding = models.ForeignKey(Encoding, models.CASCADE, related_name="chunks")
    file = models.CharField(max_length=200)
    count = models.PositiveIntegerField()
