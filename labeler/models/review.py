from django.db import models

from labeler.models.labels import Decision, Label


class KeptLabel(Decision):
    """A reviewer has checked a disputed image and confirmed this label, so it is not disputed again."""

    label = models.ForeignKey(Label, models.CASCADE, related_name="+")
