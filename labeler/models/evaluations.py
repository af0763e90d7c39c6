from django.db import models

from labeler.models.training import TrainedModel


class Evaluation(models.Model):
    """A model's stored outputs for some labelled images. Scores are worked out from them on demand."""

    model = models.ForeignKey(TrainedModel, models.CASCADE, related_name="evaluations")
    created = models.DateTimeField(auto_now_add=True)
    # The name of a label file or a folder. Empty: the project's held-out images, of which only the newest is kept.
    source = models.CharField(max_length=255, blank=True)
    file = models.CharField(max_length=200)
    left_out = models.JSONField(default=dict)  # Why -> how many images.
    leaked = models.PositiveIntegerField(default=0)  # Images scored although the model learned from their group.
    milliseconds = models.JSONField(default=dict)  # From file to class on one thread: mean, q1, median, q3.
