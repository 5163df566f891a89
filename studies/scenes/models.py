from django.db import models
from django.db.models.signals import post_delete
from django.urls import reverse

from inference.rendering.interaction import FPS, REST_SECONDS, TURN_SECONDS, Interaction
from inference.rendering.scene import Scene
from studies.core.models import Job, Project, UUIDModel
from studies.datasets.models import Case, Dataset, Stimulus, delete_files
from studies.experiments.models import Denoiser


class StoredScene(UUIDModel):
    """A volume with a scene. It is immutable: a change is saved as another scene."""

    PROJECT_PATH = "volume__case__dataset__project"

    volume = models.ForeignKey(Stimulus, models.PROTECT, related_name="scenes")
    name = models.CharField(max_length=90)
    scene = models.JSONField(help_text="The transfer function, camera, light and clip planes.")
    interaction = models.JSONField(null=True, help_text="A recorded path, for its video.")
    preview = models.BinaryField(default=b"", help_text="A small JPEG.")
    preview_job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")

    class Meta:
        ordering = ["name", "created_at"]
        verbose_name = "scene"

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return f"{reverse('scenes:live', args=[self.volume_id])}?scene={self.pk}"

    @property
    def path(self) -> Interaction:
        """The interaction that its video shows: the recorded one, or else a short rotation."""
        if self.interaction:
            return Interaction.parse(self.interaction)
        return Interaction.from_rotation(Scene.parse(self.scene))

    @property
    def video_frames(self) -> int:
        return self.path.frame_count if self.interaction else (TURN_SECONDS + REST_SECONDS) * FPS


class Rendering(UUIDModel):
    """A dataset that is made from scenes."""

    PROJECT_PATH = "dataset__project"

    dataset = models.OneToOneField(Dataset, models.CASCADE, related_name="rendering")
    options = models.JSONField()
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")

    class Meta:
        ordering = ["-created_at"]

    def __str__(self) -> str:
        return str(self.dataset)


class Take(UUIDModel):
    """A case's noisy frames with their buffers. Every arm of a take is made from these."""

    PROJECT_PATH = "case__dataset__project"

    class Name(models.TextChoices):
        ONE_SPP = "1 SPP", "1 SPP"
        TEN_SPP = "10 SPP", "10 SPP"
        VIDEO = "Video"

    case = models.ForeignKey(Case, models.CASCADE, related_name="takes")
    name = models.CharField(max_length=10, choices=Name)
    file = models.FileField()
    fps = models.PositiveSmallIntegerField(null=True)
    provenance = models.JSONField()

    class Meta:
        ordering = ["created_at"]
        constraints = [models.UniqueConstraint(fields=["case", "name"], name="take_once")]

    def __str__(self) -> str:
        return f"{self.name} of {self.case}"


class Experiment(UUIDModel):
    """A training or a comparison: one job on some of a project's volumes."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    name = models.CharField(max_length=50)
    volumes = models.JSONField(help_text="The ids of its stimuli.")
    subjects = models.JSONField(help_text="The ids of their subjects.")
    simulated = models.BooleanField(help_text="Whether any of the volumes is.")
    plan = models.JSONField()
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")

    class Meta:
        abstract = True
        ordering = ["-created_at"]

    def __str__(self) -> str:
        return self.name


class Training(Experiment):
    """A training set, and the denoisers that are trained on it."""

    def get_absolute_url(self) -> str:
        return reverse("scenes:training", args=[self.pk])


class Trainee(UUIDModel):
    """One model of a training, from its plan to the denoiser that it becomes."""

    PROJECT_PATH = "training__project"

    training = models.ForeignKey(Training, models.CASCADE, related_name="trainees")
    name = models.CharField(max_length=80)
    plan = models.JSONField()
    history = models.JSONField(default=list, help_text="The losses of each epoch.")
    range_test = models.JSONField(default=list)
    denoiser = models.OneToOneField(Denoiser, models.CASCADE, null=True, related_name="+")

    class Meta:
        ordering = ["created_at"]

    def __str__(self) -> str:
        return self.name


class Comparison(Experiment):
    """Denoisers that are measured on the same frames, against the same references."""

    filters = models.JSONField()
    file = models.FileField(blank=True, help_text="Its scores and pictures, once it has run.")

    def get_absolute_url(self) -> str:
        return reverse("scenes:comparison", args=[self.pk])


for owner in (Take, Comparison):
    post_delete.connect(delete_files, owner)
