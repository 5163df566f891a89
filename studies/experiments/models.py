from pathlib import Path

from django.conf import settings
from django.db import models
from django.db.models.signals import post_delete
from django.urls import reverse

from inference.denoising.registry import BUNDLED_PET_MODEL, DENOISERS, GAUSSIAN, list_filters
from inference.modalities import Modality
from studies.core.models import Job, Project, UUIDModel
from studies.datasets.models import Arm, Dataset, Region, Stimulus, delete_files

BUNDLED_NAME = DENOISERS[Modality.PET][BUNDLED_PET_MODEL].label
GAUSSIAN_NAME = DENOISERS[Modality.PET][GAUSSIAN].label


def get_source_choices() -> dict[str, str]:
    """Return the labels of `Denoiser.source`: those of models, and the registered PET filters."""
    filters = {name: f"{spec.label} filter" for name, spec in list_filters(Modality.PET).items()}
    return dict(Denoiser.Source.choices) | filters


class Denoiser(UUIDModel):
    class Source(models.TextChoices):
        BUNDLED = "bundled"
        GAUSSIAN = "gaussian", "Gaussian filter"
        NON_LOCAL_MEANS = "non_local_means", "Non-local means filter"
        UPLOADED = "uploaded"
        TRAINED = "trained", "Trained here"

    project = models.ForeignKey(Project, models.CASCADE, related_name="denoisers")
    name = models.CharField(max_length=100)
    source = models.CharField(max_length=20, choices=get_source_choices)
    fwhm_mm = models.FloatField(null=True, help_text="Of a Gaussian filter.")
    file = models.FileField(blank=True)
    sha256 = models.CharField(max_length=64, blank=True)
    card = models.JSONField(default=dict)
    check_job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")

    class Meta:
        ordering = ["created_at"]
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="denoiser_once")]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("experiments:denoiser", args=[self.pk])

    @property
    def built_in(self) -> bool:
        user_sources = (self.Source.UPLOADED, self.Source.TRAINED, self.Source.GAUSSIAN)
        return self.source not in user_sources or self.name == GAUSSIAN_NAME

    @property
    def is_filter(self) -> bool:
        """True for a classical filter, which has no model file."""
        model_sources = (self.Source.BUNDLED, self.Source.UPLOADED, self.Source.TRAINED)
        return self.source not in model_sources

    @property
    def filter_options(self) -> dict[str, float]:
        """The stored options of a filter, which override those in the registry."""
        return {"fwhm_mm": self.fwhm_mm} if self.fwhm_mm else {}

    @property
    def for_renders(self) -> bool:
        return self.card.get("modality") == Modality.RENDER

    @property
    def ready(self) -> bool:
        """False for an upload that has not passed its check."""
        return self.is_filter or bool(self.sha256)


class Denoising(UUIDModel):
    """How an arm is made, so that cases which come later get the same treatment."""

    PROJECT_PATH = "arm__dataset__project"

    arm = models.OneToOneField(Arm, models.CASCADE, related_name="denoising")
    source_arm = models.ForeignKey(Arm, models.SET_NULL, null=True, related_name="+")
    denoiser = models.ForeignKey(Denoiser, models.PROTECT, related_name="denoisings")
    engine = models.CharField(max_length=20)
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")

    class Meta:
        ordering = ["created_at"]

    def __str__(self) -> str:
        return f"{self.arm} of {self.arm.dataset}"


class Evaluation(UUIDModel):
    """The job that last measured a dataset's arms."""

    PROJECT_PATH = "dataset__project"

    dataset = models.OneToOneField(Dataset, models.CASCADE, related_name="evaluation")
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")

    def __str__(self) -> str:
        return f"The evaluation of {self.dataset}"


class Measurement(UUIDModel):
    """The values of a stimulus in one region, or against one reference. It goes with either."""

    PROJECT_PATH = "stimulus__case__dataset__project"

    stimulus = models.ForeignKey(Stimulus, models.CASCADE, related_name="measurements")
    region = models.ForeignKey(Region, models.CASCADE, null=True, related_name="+")
    reference = models.ForeignKey(Stimulus, models.CASCADE, null=True, related_name="+")
    values = models.JSONField(default=dict)
    problem = models.TextField(blank=True, help_text="Why there are no values.")
    version = models.CharField(max_length=40)

    class Meta:
        ordering = ["created_at"]
        constraints = [
            models.UniqueConstraint(fields=["stimulus", "region"], name="region_measured_once"),
            models.UniqueConstraint(fields=["stimulus", "reference"], name="compared_once"),
            models.CheckConstraint(
                condition=models.Q(region=None) ^ models.Q(reference=None),
                name="region_or_reference",
            ),
        ]

    def __str__(self) -> str:
        return f"A measurement of {self.stimulus}"


class TrainingRun(UUIDModel):
    class Source(models.TextChoices):
        PAIRS = "pairs", "Low-count and high-count arms of a dataset"
        PASSES = "passes", "The passes of long scans, one in each arm of a dataset"
        SIMULATION = "simulation", "Simulated patients"

    project = models.ForeignKey(Project, models.CASCADE, related_name="training_runs")
    name = models.CharField(max_length=100)
    source = models.CharField(max_length=10, choices=Source)
    config = models.JSONField()
    dataset = models.ForeignKey(Dataset, models.SET_NULL, null=True, related_name="+")
    arms = models.JSONField(default=dict, help_text="Which arms it reads, and how.")
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    histories = models.JSONField(default=list, help_text="Each stage's name and epochs.")
    sample = models.JSONField(default=list, help_text="The latest input, output and target slice.")
    measurements = models.JSONField(default=list, help_text="The rows of the cross-validation.")
    example = models.TextField(blank=True, help_text="Slices of one held-out scan, as JSON.")
    data_erased = models.BooleanField(default=False, help_text="Images that it read were deleted.")
    denoiser = models.OneToOneField(Denoiser, models.SET_NULL, null=True, related_name="run")

    class Meta:
        ordering = ["-created_at"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("experiments:run", args=[self.pk])

    @property
    def checkpoint_directory(self) -> Path:
        return settings.HOME / "checkpoints" / str(self.pk)


post_delete.connect(delete_files, Denoiser)
