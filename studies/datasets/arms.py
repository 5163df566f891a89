"""A dataset's baseline and reference arms, and the description of how an arm was made."""

from collections.abc import Mapping
from typing import Literal, get_args

from django.db import transaction

from inference.errors import InputError
from studies.core.audit import log_audit_event
from studies.core.models import User
from studies.datasets.models import Arm, Dataset

ArmRole = Literal["baseline", "reference"]


def get_baseline_arm(dataset: Dataset) -> Arm | None:
    """Return the stored baseline arm. `dataset` may have been loaded before it was set."""
    return Arm.objects.filter(baseline_of=dataset).first()


def get_reference_arm(dataset: Dataset) -> Arm | None:
    """Return the stored reference arm. `dataset` may have been loaded before it was set."""
    return Arm.objects.filter(reference_of=dataset).first()


@transaction.atomic
def set_arm_role(dataset: Dataset, role: ArmRole, arm: Arm, user: User | None) -> None:
    """Store `arm` as the baseline or reference of `dataset`, and log the change."""
    if arm.dataset_id != dataset.pk:
        raise InputError(f"The {role} must be an arm of this dataset.")
    setattr(dataset, f"{role}_arm", arm)
    dataset.save(update_fields=[f"{role}_arm"])
    log_audit_event(user, f"chose {role} arm", dataset, arm=arm.name)


@transaction.atomic
def set_arm_roles(dataset: Dataset, user: User, arms: Mapping[str, Arm | None]) -> None:
    """Store the arms under the keys `baseline_arm` and `reference_arm`. None changes nothing."""
    for role in get_args(ArmRole):
        arm = arms.get(f"{role}_arm")
        if arm and arm.pk != getattr(dataset, f"{role}_arm_id"):
            set_arm_role(dataset, role, arm, user)


def describe_arm(arm: Arm) -> str:
    """Return what made `arm`, such as "Standard through Gaussian (6 mm FWHM)"."""
    provenance = arm.provenance
    source = provenance.get("source_arm") or (
        "Rendered" if arm.origin == Arm.Origin.RENDERED else ""
    )
    if not (source and "denoiser" in provenance):
        return arm.get_origin_display()
    detail = ""
    if fwhm_mm := provenance.get("fwhm_mm"):
        detail = f" ({fwhm_mm:g} mm FWHM)"
    elif model_sha256 := provenance.get("model_sha256"):
        detail = f" (model {model_sha256[:8]})"
    return f"{source} through {provenance['denoiser']}{detail}"
