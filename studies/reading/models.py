"""Readers' submissions and responses, which are append-only."""

from django.db import models
from django.utils import timezone

from studies.core.models import AppendOnly
from studies.design.models import FrozenStimulus, Presentation


class Side(models.TextChoices):
    LEFT = "left"
    RIGHT = "right"


class Submission(AppendOnly):
    """One saving of a screen. A correction is another, which repeats the unchanged answers."""

    created_at = models.DateTimeField(default=timezone.now)
    presentation = models.ForeignKey(
        Presentation, models.CASCADE, related_name="submissions", db_index=False
    )
    revision = models.PositiveIntegerField(help_text="1 for the first answers.")
    key = models.UUIDField(help_text="Chosen by the browser, so that sending twice stores once.")
    active_ms = models.PositiveBigIntegerField()
    display = models.JSONField(default=dict, help_text="The screen, browser and view.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["presentation", "revision"], name="revision_once")
        ]

    def __str__(self) -> str:
        return f"{self.presentation}, revision {self.revision}"


class Response(AppendOnly):
    """One answer to one question. It fills just one of the last five fields."""

    class Choice(models.TextChoices):
        LEFT = "left"
        RIGHT = "right"
        TIE = "tie"

    submission = models.ForeignKey(
        Submission, models.CASCADE, related_name="responses", db_index=False
    )
    question = models.CharField(max_length=40)
    side = models.CharField(
        max_length=5,
        choices=Side,
        blank=True,
        help_text="Where each side of a pair is asked about.",
    )
    stimulus = models.ForeignKey(
        FrozenStimulus,
        models.CASCADE,
        null=True,
        related_name="+",
        help_text="What was scored, or chosen. None for a tie, and for a comment on a pair.",
    )

    value = models.PositiveSmallIntegerField(null=True, help_text="The label's number, from 1.")
    choice = models.CharField(max_length=5, choices=Choice, blank=True)
    text = models.TextField(blank=True)
    marks = models.JSONField(null=True, help_text="A list of {point_mm (LPS), rating}.")
    cannot_assess = models.TextField(blank=True, help_text="The reason.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["submission", "question", "side"], name="answer_once")
        ]

    def __str__(self) -> str:
        return f"{self.submission}: {self.question} {self.side}"
