from datetime import timedelta

from django.conf import settings
from django.core.serializers.json import DjangoJSONEncoder
from django.db import models
from django.urls import reverse
from django.utils import timezone

from studies.core.models.accounts import User
from studies.core.models.base import UUIDModel
from studies.core.models.projects import Project

LEASE_DURATION = timedelta(seconds=settings.LEASE_SECONDS)
"""The time without a heartbeat after which a worker counts as dead."""


class Queue(models.TextChoices):
    SHORT = "short", "imports and email"
    COMPUTE = "compute", "denoising and rendering"
    TRAINING = "training", "training"


class Job(UUIDModel):
    """A background job. A batch runs no function: its state is derived from its parts."""

    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"
        CANCELLED = "cancelled"

    ACTIVE = (State.QUEUED, State.RUNNING)

    project = models.ForeignKey(Project, models.CASCADE, related_name="jobs")
    user = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    batch = models.ForeignKey("self", models.CASCADE, null=True, related_name="parts")
    title = models.TextField()
    link = models.CharField(max_length=300, blank=True, help_text="The page of the outcome.")
    function = models.CharField(max_length=200, blank=True)
    arguments = models.JSONField(default=dict, encoder=DjangoJSONEncoder)
    queue = models.CharField(max_length=20, choices=Queue)

    state = models.CharField(max_length=20, choices=State, default=State.QUEUED, db_index=True)
    awaits_parts = models.BooleanField(default=False)
    done = models.PositiveBigIntegerField(default=0)
    total = models.PositiveBigIntegerField(default=0)
    error = models.TextField(blank=True)
    result = models.JSONField(null=True, encoder=DjangoJSONEncoder)

    attempt = models.PositiveIntegerField(default=0, help_text="Only this attempt may write.")
    interruptions = models.PositiveIntegerField(default=0)
    lease_until = models.DateTimeField(null=True)
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-created_at"]

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("core:job", args=[self.pk])

    @property
    def is_active(self) -> bool:
        return self.state in self.ACTIVE

    @property
    def lacks_worker(self) -> bool:
        has_waited = timezone.now() - self.created_at > LEASE_DURATION / 2
        workers = Worker.filter_alive().filter(problem="")
        return (
            self.is_active
            and has_waited
            and all(self.queue not in worker.queues for worker in workers)
        )


class Worker(UUIDModel):
    name = models.CharField(max_length=200)
    queues = models.JSONField(default=list)
    gpu = models.PositiveSmallIntegerField(null=True)
    engine = models.JSONField(default=dict, help_text="What ran the bundled model when it started.")
    problem = models.TextField(blank=True, help_text="Why it takes no jobs.")
    seen_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @classmethod
    def filter_alive(cls) -> "models.QuerySet[Worker]":
        """Return the workers whose last heartbeat is within `LEASE_DURATION`."""
        return cls.objects.filter(seen_at__gt=timezone.now() - LEASE_DURATION)
