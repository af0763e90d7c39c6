from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils import timezone

from labeler.models.images import Image
from labeler.models.projects import ImageClass, Project
from labeler.models.training import TrainedModel
from station.verdicts import UNFAMILIAR


class LiveRules(models.Model):
    """A project's settings for frames from the line. One with no row has the defaults."""

    project = models.OneToOneField(Project, models.CASCADE, related_name="+")
    stale_seconds = models.PositiveIntegerField(
        "seconds until frames count as stopped",
        default=10,
        validators=[MinValueValidator(1), MaxValueValidator(86_400)],
        help_text="After so long with no frame, the live page withdraws its verdict.",
    )
    keep_days = models.PositiveIntegerField(
        "days that verdicts are kept", default=30, validators=[MinValueValidator(1), MaxValueValidator(3_650)]
    )
    random_share = models.FloatField(
        "share drawn at random for labelling",
        default=0.02,
        validators=[MinValueValidator(0), MaxValueValidator(1)],
        help_text="Their labels measure live accuracy. 0.02 is 1 frame in 50.",
    )
    queue_limit = models.PositiveIntegerField(
        "most live frames waiting for a label",
        default=200,
        validators=[MaxValueValidator(100_000)],
        help_text="Unsure frames may fill half of it. With 0, no live frame joins the project.",
    )


class Verdict(models.Model):
    """What the line was told about one frame."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="verdicts", db_index=False)
    model = models.ForeignKey(TrainedModel, models.CASCADE, related_name="+", db_index=False)
    trial = models.BooleanField()
    created = models.DateTimeField(default=timezone.now)
    name = models.CharField(max_length=1000)  # Of the file, as it was sent.

    # The likeliest class. None if the frame could not be read, and `problem` then says why.
    image_class = models.ForeignKey(ImageClass, models.CASCADE, null=True, blank=True, related_name="+", db_index=False)
    confidence = models.FloatField(null=True, blank=True)
    sure = models.BooleanField(default=False)
    passed = models.BooleanField(default=False)  # It was surely of the pass class of that day.
    problem = models.TextField(blank=True)
    novelty = models.FloatField(null=True, blank=True)  # 0 is typical. None if it was not checked.

    image = models.ForeignKey(Image, models.SET_NULL, null=True, blank=True, related_name="+")  # If it was queued.
    drawn = models.BooleanField(default=False)  # Queued by chance and not for doubt, so its label measures accuracy.

    class Meta:
        indexes = [
            models.Index(fields=["project", "created"], name="verdict_order"),
            models.Index(fields=["project", "model"], condition=models.Q(drawn=True), name="drawn_verdicts"),
        ]

    @property
    def verdict(self) -> str:
        if self.image_class is None:
            return "unreadable"
        if self.unfamiliar:
            return "unfamiliar"
        return self.image_class.name if self.sure else "unsure"

    @property
    def unfamiliar(self) -> bool:
        return self.novelty is not None and self.novelty > UNFAMILIAR


class LiveFrame(models.Model):
    """The newest frame, for the live page. It is a row, so that it changes in one step with its verdict."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True, related_name="+")
    verdict = models.OneToOneField(Verdict, models.DO_NOTHING, related_name="+")
    content_type = models.CharField(max_length=20, blank=True)
    data = models.BinaryField()
