from typing import Any
from uuid import UUID

from django.db import models
from django.db.models.signals import pre_delete
from django.dispatch import receiver
from django.urls import reverse

from studies.core.audit import log_audit_event
from studies.core.models import Job, UUIDModel
from studies.datasets.models import Case, Dataset


class FidelityCheck(UUIDModel):
    """The effect of one denoiser on synthetic lesions inserted into a dataset's scans."""

    PROJECT_PATH = "dataset__project"

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="fidelity_checks")
    denoiser_name = models.CharField(max_length=100)
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    assessment = models.JSONField(null=True)
    provenance = models.JSONField(default=dict, help_text="Inputs, model, engine and version.")
    gallery = models.ForeignKey(
        Dataset, models.SET_NULL, null=True, related_name="+", help_text="The worst cases."
    )

    class Meta:
        ordering = ["-created_at"]

    def __str__(self) -> str:
        return f"{self.denoiser_name} on {self.dataset}"

    def get_absolute_url(self) -> str:
        return reverse("fidelity:check", args=[self.pk])


class CaseCopy(UUIDModel):
    """Records that `case` holds pixels of `source`: a worst-case crop, or a copy with lesions."""

    PROJECT_PATH = "case__dataset__project"

    source = models.ForeignKey(Case, models.CASCADE, related_name="+")
    case = models.OneToOneField(Case, models.CASCADE, related_name="+")

    def __str__(self) -> str:
        return f"{self.case}, a copy of {self.source}"


def find_copies(cases: models.QuerySet[Case]) -> models.QuerySet[Case]:
    """Return the copies of `cases`, and the copies of those, to any depth."""
    copy_ids: list[UUID] = []
    links = CaseCopy.objects.filter(source__in=cases)
    while level := list(links.values_list("case", flat=True)):
        copy_ids += level
        links = CaseCopy.objects.filter(source__in=level)
    return Case.objects.filter(pk__in=copy_ids)


@receiver(pre_delete, sender=Case)
def delete_copies(instance: Case, **_: Any) -> None:
    """Delete the copies of `instance`, and each dataset that this leaves empty.

    A copy that a study uses raises `ProtectedError`, which cancels the whole deletion.
    """
    for link in CaseCopy.objects.filter(source=instance).select_related("case"):
        link.case.delete()
        emptied = Dataset.objects.filter(
            pk=link.case.dataset_id, cases=None, held=None, imports=None
        )
        for dataset in emptied:
            log_audit_event(
                None, "deleted dataset", dataset, reason="Its source cases were deleted."
            )
            dataset.delete()
