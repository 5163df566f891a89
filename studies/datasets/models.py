import secrets
from functools import partial
from typing import Any

from django.db import models, transaction
from django.db.models.signals import post_delete
from django.urls import reverse

from studies.core.models import Job, Project, UUIDModel


def new_key() -> str:
    return secrets.token_hex(32)


def make_token_field() -> "models.CharField[str, str]":
    """Return a field for the keyed hash of an identifier, by which later imports match."""
    return models.CharField(max_length=32, blank=True, db_index=True)


class PseudonymKey(UUIDModel):
    project = models.OneToOneField(Project, models.CASCADE, related_name="+")
    secret = models.CharField(max_length=64, default=new_key)

    def __str__(self) -> str:
        return f"The pseudonym key of {self.project}"


class Dataset(UUIDModel):
    project = models.ForeignKey(Project, models.PROTECT, related_name="datasets")
    name = models.CharField(max_length=150)
    simulated = models.BooleanField(default=False, help_text="No image is of a real patient.")
    baseline_arm = models.ForeignKey(
        "Arm",
        models.SET_NULL,
        null=True,
        related_name="baseline_of",
        help_text="The arm that is denoised by default, and that other arms are tested against.",
    )
    reference_arm = models.ForeignKey(
        "Arm",
        models.SET_NULL,
        null=True,
        related_name="reference_of",
        help_text="The arm that NRMSE, PSNR and SSIM are measured against.",
    )

    class Meta:
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(fields=["project", "name"], name="dataset_name_once")
        ]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("datasets:detail", args=[self.pk])

    @property
    def has_inserted_lesions(self) -> bool:
        return any(arm.origin == Arm.Origin.INSERTED for arm in self.arms.all())


class Subject(UUIDModel):
    """A patient or source volume: the unit of every split, and of clustering."""

    class Sex(models.TextChoices):
        FEMALE = "F"
        MALE = "M"
        OTHER = "O"

    project = models.ForeignKey(Project, models.PROTECT, related_name="subjects")
    label = models.CharField(max_length=100)
    sex = models.CharField(max_length=1, choices=Sex, blank=True)
    age_years = models.FloatField(null=True)
    weight_kg = models.FloatField(null=True)
    height_m = models.FloatField(null=True)
    token = make_token_field()

    def __str__(self) -> str:
        return self.label


class Case(UUIDModel):
    PROJECT_PATH = "dataset__project"

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="cases")
    subject = models.ForeignKey(Subject, models.PROTECT, related_name="cases")
    label = models.CharField(max_length=100)
    dose_bq = models.FloatField(null=True)
    ct = models.FileField(blank=True, help_text="The companion CT, on its own grid.")
    ct_geometry = models.JSONField(null=True)
    modality = models.CharField(max_length=10, blank=True)
    correction = models.JSONField(default=dict, help_text="Values supplied for its SUV.")
    name_token = make_token_field()
    study_token = make_token_field()
    frame_token = make_token_field()
    ct_token = make_token_field()

    class Meta:
        ordering = ["label"]
        constraints = [models.UniqueConstraint(fields=["dataset", "label"], name="case_label_once")]

    def __str__(self) -> str:
        return self.label

    def get_absolute_url(self) -> str:
        return reverse("datasets:case", args=[self.pk])


class Arm(UUIDModel):
    PROJECT_PATH = "dataset__project"

    class Origin(models.TextChoices):
        IMPORTED = "imported"
        SIMULATED = "simulated"
        DENOISED = "denoised"
        RENDERED = "rendered"
        INSERTED = "inserted", "Synthetic lesions inserted"

    class Method(models.TextChoices):
        """The values of `provenance["method"]` in denoised and rendered arms."""

        NONE = "none"
        GAUSSIAN = "gaussian"
        NON_LOCAL_MEANS = "non_local_means"
        MODEL = "model"

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="arms")
    name = models.CharField(max_length=100)
    origin = models.CharField(max_length=10, choices=Origin, default=Origin.IMPORTED)
    provenance = models.JSONField(
        default=dict, help_text="The method, denoiser and source arm. It outlives both."
    )

    class Meta:
        ordering = ["created_at"]
        constraints = [models.UniqueConstraint(fields=["dataset", "name"], name="arm_name_once")]

    def __str__(self) -> str:
        return self.name


class Stimulus(UUIDModel):
    """One case in one arm. Its file never changes."""

    PROJECT_PATH = "case__dataset__project"

    class Kind(models.TextChoices):
        VOLUME = "volume"
        STILL = "still"
        VIDEO = "video"

    case = models.ForeignKey(Case, models.CASCADE, related_name="stimuli")
    arm = models.ForeignKey(Arm, models.CASCADE, related_name="stimuli")
    kind = models.CharField(max_length=10, choices=Kind)
    file = models.FileField()
    sha256 = models.CharField(max_length=64)
    units = models.CharField(max_length=20, blank=True)
    geometry = models.JSONField(help_text="What a case's arms must share, to be shown blind.")
    provenance = models.JSONField(default=dict, help_text="Inputs, model, engine, seed, version.")
    thumbnail = models.FileField(blank=True)
    stale = models.BooleanField(
        default=False, help_text="Made before its case's SUV was corrected."
    )
    pet = models.JSONField(null=True, help_text="The facts and correction behind its SUV.")
    suv_problem = models.TextField(blank=True, help_text="Why a PET is in its own units.")
    source_token = make_token_field()

    class Meta:
        ordering = ["created_at"]
        constraints = [models.UniqueConstraint(fields=["case", "arm"], name="stimulus_once")]

    def __str__(self) -> str:
        return f"{self.case} in {self.arm}"


class Region(UUIDModel):
    """Voxels of a case that are measured alike in every arm. It is replaced, never edited."""

    PROJECT_PATH = "case__dataset__project"

    class Kind(models.TextChoices):
        LESION = "lesion"
        LIVER = "liver"
        OTHER = "other"

    case = models.ForeignKey(Case, models.CASCADE, related_name="regions")
    name = models.CharField(max_length=100)
    kind = models.CharField(max_length=10, choices=Kind)
    origin = models.CharField(max_length=100, blank=True, help_text="How it was made.")
    geometry = models.JSONField(help_text="The grid of its bounding box.")
    bits = models.BinaryField(help_text="Its voxels in that box, packed and deflated.")
    voxel_count = models.PositiveIntegerField()
    volume_ml = models.FloatField()

    class Meta:
        ordering = ["created_at"]
        constraints = [models.UniqueConstraint(fields=["case", "name"], name="region_name_once")]

    def __str__(self) -> str:
        return f"{self.name} of {self.case}"


class HeldSeries(UUIDModel):
    """A series that may have burned-in identifiers, quarantined until a coordinator reviews it."""

    PROJECT_PATH = "dataset__project"

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="held")
    title = models.CharField(max_length=200)
    reason = models.CharField(max_length=200)
    arm_name = models.CharField(max_length=100)
    source_token = make_token_field()
    file = models.FileField()
    preview = models.FileField()
    details = models.JSONField()

    class Meta:
        ordering = ["created_at"]

    def __str__(self) -> str:
        return self.title


class Import(UUIDModel):
    """One upload or DICOMweb pull. Its files and their names are deleted once it has been read."""

    PROJECT_PATH = "dataset__project"

    class State(models.TextChoices):
        UPLOADING = "uploading"
        READING = "reading"
        PREVIEW = "preview", "Waiting for your check"
        FINISHED = "finished"

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="imports")
    state = models.CharField(max_length=10, choices=State, default=State.UPLOADING)
    size_bytes = models.PositiveBigIntegerField(default=0)
    options = models.JSONField(default=dict)
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    outcomes = models.JSONField(default=list, help_text="What became of each series or file.")

    class Meta:
        ordering = ["-created_at"]

    def __str__(self) -> str:
        return f"Import into {self.dataset}"

    def get_absolute_url(self) -> str:
        return reverse("datasets:import", args=[self.pk])


class DicomServer(UUIDModel):
    """A DICOMweb service. Only an administrator sets one up, and says which projects use it."""

    name = models.CharField(max_length=100, unique=True)
    url = models.CharField(
        "DICOMweb address",
        max_length=300,
        help_text="Such as https://pacs.example.org/dicom-web",
    )
    username = models.CharField("user name", max_length=200, blank=True)
    secret = models.CharField(
        "password or token",
        max_length=4000,
        blank=True,
        help_text="Without a user name, it is sent as a bearer token.",
    )
    proxy_url = models.CharField(
        "proxy",
        max_length=300,
        blank=True,
        help_text="Such as http://proxy.example.org:3128. Empty: a direct connection. A proxy can "
        "read patient data unless the DICOMweb address is https://.",
    )
    accepts_results = models.BooleanField(
        "This is a research archive: derived series may be sent to it", default=False
    )
    projects = models.ManyToManyField(Project, blank=True, related_name="dicom_servers")

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


def delete_files(instance: models.Model, **_: Any) -> None:
    """Delete the files of a deleted row after the transaction commits."""
    for field in instance._meta.fields:
        if isinstance(field, models.FileField) and (file := getattr(instance, field.name)):
            transaction.on_commit(partial(file.storage.delete, file.name))


for owner in (Case, Stimulus, HeldSeries):
    post_delete.connect(delete_files, owner)
