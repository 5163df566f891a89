from django.db import models

from studies.core.models import AppendOnly, UUIDModel
from studies.datasets.models import Stimulus
from studies.design.models import FrozenStimulus, Phase, Reader, Study


class TruthTable(UUIDModel, AppendOnly):
    """Which cases are diseased, and where. The latest table replaces the lesion regions."""

    PROJECT_PATH = "study__project"

    study = models.ForeignKey(Study, models.CASCADE, related_name="truth_tables")
    rows = models.JSONField(help_text="A list of {case, truth, lesion, weight, centre_mm}.")

    class Meta:
        ordering = ["created_at"]

    def __str__(self) -> str:
        return f"The truth of {self.study}"


class Exclusion(UUIDModel, AppendOnly):
    """A decision to exclude a reader from the analysis or reinstate them. The latest applies."""

    PROJECT_PATH = "reader__phase__study__project"

    reader = models.ForeignKey(Reader, models.CASCADE, related_name="exclusions")
    number = models.PositiveIntegerField(help_text="Among this reader's, from 1.")
    excluded = models.BooleanField()
    reason = models.TextField()
    after_unblinding = models.BooleanField()

    class Meta:
        ordering = ["reader__number", "number"]
        constraints = [models.UniqueConstraint(fields=["reader", "number"], name="decided_once")]

    def __str__(self) -> str:
        return f"Decision {self.number} on {self.reader}"


class ResultVersion(UUIDModel, AppendOnly):
    """The frozen inputs of a phase's results. Each version after the first is an amendment."""

    PROJECT_PATH = "phase__study__project"

    phase = models.ForeignKey(Phase, models.CASCADE, related_name="result_versions")
    phase_ended_at = models.DateTimeField(help_text="A reopened study starts again at version 1.")
    number = models.PositiveIntegerField()
    reason = models.TextField()
    changes = models.JSONField(help_text="One sentence for each change from the previous version.")
    after_unblinding = models.BooleanField()
    inputs = models.JSONField(help_text="A ResultInputs.")

    class Meta:
        ordering = ["number"]
        constraints = [
            models.UniqueConstraint(
                fields=["phase", "phase_ended_at", "number"], name="result_version_once"
            )
        ]

    def __str__(self) -> str:
        return f"Version {self.number} of the results of {self.phase}"


class FrozenMeasurement(UUIDModel):
    """A phase's copy of the values of a volume in one region, or against one reference."""

    PROJECT_PATH = "phase__study__project"

    phase = models.ForeignKey(Phase, models.CASCADE, related_name="frozen_measurements")
    stimulus = models.ForeignKey(Stimulus, models.PROTECT, related_name="+")
    source_id = models.UUIDField(help_text="The region or reference stimulus; it may be deleted.")
    values = models.JSONField(null=True, help_text="By metric; null until they are computed.")
    pending_reference = models.ForeignKey(
        Stimulus,
        models.PROTECT,
        null=True,
        related_name="+",
        help_text="Protects the reference stimulus until the values are computed.",
    )

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["phase", "stimulus", "source_id"], name="frozen_measurement_once"
            )
        ]

    def __str__(self) -> str:
        return f"A frozen measurement of {self.stimulus}"


class StillMetrics(models.Model):
    """The metrics of a still against the reference that was shown beside it."""

    stimulus = models.OneToOneField(
        FrozenStimulus, models.CASCADE, primary_key=True, related_name="metrics"
    )
    values = models.JSONField(help_text="By metric; empty if the two cannot be compared.")
    version = models.CharField(max_length=40)

    class Meta:
        verbose_name_plural = "still metrics"

    def __str__(self) -> str:
        return f"The metrics of {self.stimulus}"
