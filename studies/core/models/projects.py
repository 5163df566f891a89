from django.db import models
from django.urls import reverse

from studies.core.models.accounts import User
from studies.core.models.base import UUIDModel


class Role(models.TextChoices):
    COORDINATOR = "coordinator"
    STATISTICIAN = "statistician"
    READER = "reader"


class Project(UUIDModel):
    PROJECT_PATH = "pk"

    name = models.CharField(max_length=150)

    class Meta:
        ordering = ["name", "created_at"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("core:project", args=[self.pk])


class Membership(UUIDModel):
    """One role of one user. A user may hold several in a project."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="memberships")
    user = models.ForeignKey(User, models.PROTECT, related_name="memberships")
    role = models.CharField(max_length=20, choices=Role)

    class Meta:
        ordering = ["user__email", "role"]
        constraints = [
            models.UniqueConstraint(fields=["project", "user", "role"], name="role_held_once")
        ]

    def __str__(self) -> str:
        return f"{self.user} as {self.role}"
