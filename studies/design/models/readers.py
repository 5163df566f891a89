"""Readers, their identities and consents, and their scheduled presentations."""

from typing import Any

from django.db import models

from studies.core.models import AppendOnly, UUIDModel
from studies.datasets.models import Case
from studies.design.models.studies import FrozenStimulus, Phase, Withdrawal


class Reader(UUIDModel):
    """A pseudonymous reader. The name and address are in `Identity`, which can be erased."""

    PROJECT_PATH = "phase__study__project"

    phase = models.ForeignKey(Phase, models.CASCADE, related_name="readers")
    number = models.PositiveIntegerField(help_text="With the seed, it decides the schedule.")
    simulated = models.BooleanField(default=False)
    by_open_link = models.BooleanField(default=False)
    list_unfinished = models.BooleanField(
        default=False, help_text="The list that invited them is not yet enrolled to its end."
    )

    link_digest = models.CharField(max_length=64, unique=True)
    link_number = models.PositiveIntegerField(default=1)
    revoked_at = models.DateTimeField(null=True)
    emailed_at = models.DateTimeField(null=True)

    consent_version = models.PositiveIntegerField(null=True)
    consented_at = models.DateTimeField(null=True)
    specialty = models.CharField(max_length=100, blank=True)
    years_experience = models.PositiveSmallIntegerField(null=True)
    display_check = models.JSONField(null=True)

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["phase", "number"], name="reader_once")]

    def __str__(self) -> str:
        return self.label

    @property
    def label(self) -> str:
        return f"{'Simulated ' if self.simulated else ''}R{self.number:02}"

    @property
    def name(self) -> str:
        return self.identity.name if hasattr(self, "identity") else ""

    @property
    def email(self) -> str:
        return self.identity.email if hasattr(self, "identity") else ""

    def get_schedule(self) -> "models.QuerySet[Presentation]":
        """Return the presentations in reading order, except those of withdrawn cases."""
        withdrawn = Withdrawal.objects.filter(study=self.phase.study_id).values("case")
        return self.presentations.exclude(case__in=withdrawn).order_by("sitting", "position")


class Identity(models.Model):
    reader = models.OneToOneField(Reader, models.CASCADE, primary_key=True, related_name="identity")
    name = models.CharField(max_length=150, blank=True)
    email = models.EmailField(blank=True, db_index=True)

    class Meta:
        verbose_name_plural = "identities"

    def __str__(self) -> str:
        return self.name or self.email


class Consent(UUIDModel, AppendOnly):
    """One consent that a reader gave, at `created_at`. It holds no name or address, so it is kept
    with the responses when the reader's `Identity` is erased."""

    PROJECT_PATH = "reader__phase__study__project"

    reader = models.ForeignKey(Reader, models.CASCADE, related_name="consents", db_index=False)
    version = models.PositiveIntegerField()
    text = models.TextField(help_text="The text that the reader was shown.")

    class Meta:
        ordering = ["version"]
        constraints = [models.UniqueConstraint(fields=["reader", "version"], name="consent_once")]

    def __str__(self) -> str:
        return f"Consent of {self.reader} to version {self.version}"


# A phase's stimuli protect their cases, and are deleted only with the phase and its readers.
# A presentation therefore needs no foreign-key constraints, whose indexes would dominate its cost.
_UNCONSTRAINED_FOREIGN_KEY: dict[str, Any] = {
    "on_delete": models.DO_NOTHING,
    "related_name": "+",
    "db_constraint": False,
    "db_index": False,
}


class Presentation(UUIDModel):
    """One screen for one reader. A stimulus that is shown singly is `left`."""

    PROJECT_PATH = "reader__phase__study__project"

    reader = models.ForeignKey(Reader, models.CASCADE, related_name="presentations", db_index=False)
    sitting = models.PositiveSmallIntegerField()
    position = models.PositiveIntegerField(help_text="Within the sitting, from 1.")
    block = models.CharField(max_length=40)
    case = models.ForeignKey(Case, **_UNCONSTRAINED_FOREIGN_KEY)
    repeat = models.BooleanField(default=False)
    left = models.ForeignKey(FrozenStimulus, **_UNCONSTRAINED_FOREIGN_KEY)
    right = models.ForeignKey(FrozenStimulus, null=True, **_UNCONSTRAINED_FOREIGN_KEY)
    reference = models.ForeignKey(FrozenStimulus, null=True, **_UNCONSTRAINED_FOREIGN_KEY)

    completed_at = models.DateTimeField(null=True)
    active_ms = models.PositiveBigIntegerField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["reader", "sitting", "position"], name="position_once")
        ]

    def __str__(self) -> str:
        return f"{self.reader}, sitting {self.sitting}, position {self.position}"
