from typing import Any

from django.contrib.auth.models import User
from django.db import models

from labeler.models.images import Image
from labeler.models.labels import Action, Label
from labeler.models.projects import ImageClass, Project
from labeler.stats import sequential


class Audit(models.Model):
    """Blind random labels that put a frozen set of suggestions to the test."""

    class Status(models.TextChoices):
        RUNNING = "running"
        PASSED = "passed"
        FAILED = "failed"
        STOPPED = "stopped"
        UNDONE = "undone"  # It passed, and a person took its labels back.
        WITHDRAWN = "withdrawn"  # It passed, and lost its labels when a draw that had agreed was corrected.

    project = models.ForeignKey(Project, models.CASCADE, related_name="audits")
    user = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    created = models.DateTimeField(auto_now_add=True)
    bound = models.FloatField()
    only_class = models.ForeignKey(ImageClass, models.DO_NOTHING, null=True, related_name="+", db_index=False)
    size = models.PositiveIntegerField()
    attempt = models.PositiveIntegerField()  # One more than any earlier audit that shares an image with it.
    suggester = models.JSONField()  # What made the suggestions, as the certificate names it.
    last_action_id = models.BigIntegerField()  # Nothing up to this action, which may have shaped them, counts.
    same_person = models.BooleanField(default=False)  # Whoever has annotated a draw may annotate it again.
    # The audit whose test this one carries on, with the same set, order of drawing and attempt.
    continues = models.ForeignKey("self", models.SET_NULL, null=True, blank=True, related_name="continuations")

    status = models.CharField(max_length=10, choices=Status, default=Status.RUNNING)
    finished = models.DateTimeField(null=True, blank=True)
    certification = models.OneToOneField(Action, models.SET_NULL, null=True, blank=True, related_name="audit")
    record = models.JSONField(default=dict, blank=True)  # A certificates.Record, written once, at the end.

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project"], condition=models.Q(status="running"), name="one_audit_runs")
        ]

    @property
    def audited_class(self) -> Any:
        """`only_class`, as the record names it."""
        return self.record["only_class"] if self.record else self.only_class

    @property
    def stopping_rule(self) -> sequential.StoppingRule:
        return sequential.stopping_rule(self.size, self.bound, self.attempt)

    @property
    def risk(self) -> float:
        return sequential.risk_of(self.attempt)

    @property
    def most_wrong(self) -> int:
        """How many of the set a pass allows to be wrong."""
        return sequential.fewest_bad(self.size, self.bound) - 1


class FrozenSet(models.Model):
    """An audit's images and their classes, shuffled once: this is the order of drawing."""

    audit = models.OneToOneField(Audit, models.CASCADE, primary_key=True, related_name="frozen")
    format = models.PositiveSmallIntegerField(default=1)
    packed = models.BinaryField()  # An array of services.audits.audit_offers.MEMBER.


class Draw(models.Model):
    """An image drawn for an audit. Stored names and the API call each of its annotations (blind labels) a look."""

    class State(models.TextChoices):
        FIRST_LOOK = "first_look", "waits for a look"
        SECOND_LOOK = "second_look", "waits for a second look"
        THIRD_LOOK = "third_look", "waits for a third look"
        AGREED = "agreed", "agreed"
        WRONG = "wrong", "wrong"
        SKIPPED = "skipped", "skipped"

    audit = models.ForeignKey(Audit, models.CASCADE, related_name="draws", db_index=False)
    number = models.PositiveIntegerField()  # From 1.
    image = models.ForeignKey(Image, models.CASCADE, related_name="draws")
    image_class = models.ForeignKey(ImageClass, models.DO_NOTHING, related_name="+", db_index=False)

    # Derived from the image's labels and skips, by services.audits.audit_draws alone, while the audit runs.
    state = models.CharField(max_length=12, choices=State, default=State.FIRST_LOOK)
    first_look = models.ForeignKey(Label, models.SET_NULL, null=True, blank=True, related_name="+")
    second_look = models.ForeignKey(Label, models.SET_NULL, null=True, blank=True, related_name="+")
    third_look = models.ForeignKey(Label, models.SET_NULL, null=True, blank=True, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["audit", "number"], name="drawn_once")]

    @property
    def annotation_ids(self) -> list[int]:
        return [pk for pk in (self.first_look_id, self.second_look_id, self.third_look_id) if pk]


AGAINST = (Draw.State.WRONG, Draw.State.SKIPPED)
WAITING = (Draw.State.FIRST_LOOK, Draw.State.SECOND_LOOK, Draw.State.THIRD_LOOK)  # By active annotations so far.
ANNOTATION_FIELDS = ("first_look", "second_look", "third_look")
