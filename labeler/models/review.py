from django.db import models

from labeler.models.labels import Decision, Label


class KeptLabel(Decision):
    """A reviewer has looked at a disputed image and stands by this label, so it is not disputed again."""

    label = models.ForeignKey(Label, models.CASCADE, related_name="+")
