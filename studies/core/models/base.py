"""The base class of the models of every app."""

import uuid
from typing import ClassVar

from django.db import models
from django.utils import timezone


class UUIDModel(models.Model):
    """A row with a random primary key, which reveals neither the order nor the count of rows."""

    PROJECT_PATH: ClassVar[str] = "project"
    """The ORM lookup from this model to its project, which decides who may access it."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    created_at = models.DateTimeField(default=timezone.now, editable=False)

    class Meta:
        abstract = True
