"""Studies, their phases and frozen stimuli, amendments and withdrawals."""

from functools import cached_property

from django.db import models
from django.urls import reverse

from studies.core.models import AppendOnly, Job, Project, User, UUIDModel
from studies.datasets.models import Case, Stimulus
from studies.design.protocol import Protocol, parse_protocol


class Study(UUIDModel):
    class State(models.TextChoices):
        DRAFT = "draft"
        PILOT = "pilot"
        LOCKED = "locked"
        CLOSED = "closed"

    project = models.ForeignKey(Project, models.PROTECT, related_name="studies")
    name = models.CharField(max_length=150, help_text="For the study team. Readers never see it.")
    state = models.CharField(max_length=10, choices=State, default=State.DRAFT)
    draft = models.JSONField(
        help_text="The protocol. It stays as it was when the study was locked."
    )
    closed_at = models.DateTimeField(null=True)
    unblinded_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-created_at"]
        verbose_name_plural = "studies"

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("design:study", args=[self.pk])

    @property
    def editable(self) -> bool:
        return self.state in (self.State.DRAFT, self.State.PILOT)

    @property
    def main_phase(self) -> "Phase | None":
        return self.phases.filter(kind=Phase.Kind.MAIN).first()

    @property
    def current_phase(self) -> "Phase | None":
        """The main phase, or before that the latest pilot."""
        return self.phases.exclude(kind=Phase.Kind.PREVIEW).last()

    @property
    def protocol(self) -> Protocol:
        """The protocol in force: the draft, and after locking its latest amendment."""
        main = None if self.editable else self.main_phase
        return main.protocol if main else parse_protocol(self.draft)


class Phase(UUIDModel):
    """One run of a study, with its own frozen protocol, stimuli, readers and responses."""

    PROJECT_PATH = "study__project"

    class Kind(models.TextChoices):
        PREVIEW = "preview"
        PILOT = "pilot"
        MAIN = "main"

    study = models.ForeignKey(Study, models.CASCADE, related_name="phases")
    kind = models.CharField(max_length=10, choices=Kind)
    protocol_json = models.JSONField()
    sha256 = models.CharField(max_length=64, help_text="Of the protocol and stimuli as frozen.")
    sealed_key = models.JSONField(
        help_text="Each block's arms, in the order of their codes. Secret until unblinding."
    )
    preparation = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    ended_at = models.DateTimeField(null=True)
    open_link_digest = models.CharField(max_length=64, blank=True, db_index=True)
    open_link_number = models.PositiveIntegerField(default=0)
    open_link_cap = models.PositiveIntegerField(default=0)

    class Meta:
        ordering = ["created_at"]
        constraints = [
            models.UniqueConstraint(
                fields=["study"], condition=models.Q(kind="main"), name="one_main_phase"
            )
        ]

    def __str__(self) -> str:
        return f"{self.study} ({self.kind})"

    @cached_property
    def protocol(self) -> Protocol:
        return parse_protocol(self.protocol_json)


class FrozenStimulus(UUIDModel):
    """What a block shows for one case in one arm. The arm keeps the name it had then."""

    PROJECT_PATH = "phase__study__project"

    phase = models.ForeignKey(Phase, models.CASCADE, related_name="stimuli")
    block = models.CharField(max_length=40)
    case = models.ForeignKey(Case, models.PROTECT, related_name="+")
    arm = models.CharField(max_length=100)
    stimulus = models.ForeignKey(Stimulus, models.PROTECT, related_name="+")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["phase", "block", "case", "arm"], name="frozen_once")
        ]

    def __str__(self) -> str:
        return f"{self.block}: {self.case} in {self.arm}"


class Amendment(UUIDModel, AppendOnly):
    PROJECT_PATH = "study__project"

    study = models.ForeignKey(Study, models.CASCADE, related_name="amendments")
    number = models.PositiveIntegerField()
    user = models.ForeignKey(User, models.PROTECT, related_name="+")
    reason = models.TextField()
    changes = models.JSONField(help_text="A list of {what, before, after}.")

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["study", "number"], name="amendment_once")]

    def __str__(self) -> str:
        return f"Amendment {self.number} of {self.study}"


class Withdrawal(UUIDModel, AppendOnly):
    """A case that is no longer shown or analysed, in any arm. Its responses are kept."""

    PROJECT_PATH = "study__project"

    study = models.ForeignKey(Study, models.CASCADE, related_name="withdrawals")
    case = models.ForeignKey(Case, models.PROTECT, related_name="+")
    reason = models.TextField()

    class Meta:
        ordering = ["created_at"]
        constraints = [models.UniqueConstraint(fields=["study", "case"], name="withdrawn_once")]

    def __str__(self) -> str:
        return f"{self.case} from {self.study}"
