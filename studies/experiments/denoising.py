"""Making a new arm of a dataset with a denoiser, one job for each case."""

from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import CharField, Exists, OuterRef, QuerySet
from django.db.models.fields.json import KT
from django.db.models.functions import Cast
from django.urls import reverse

from inference.denoising.registry import DEFAULT_ENGINE
from inference.denoising.tiling import ProgressCallback
from inference.errors import InputError
from inference.volumes.volume import Units
from studies.core.audit import log_audit_event
from studies.core.jobs.start import start_batch
from studies.core.models import Job, User
from studies.datasets.models import Arm, Case, Dataset, Stimulus
from studies.datasets.store import get_or_create_arm, load_volume, store_volume
from studies.experiments.denoisers import (
    apply_denoiser,
    get_arm_provenance,
    is_superseded,
    require_for_pet,
)
from studies.experiments.measurements import get_pet_volumes, measure_case
from studies.experiments.models import BUNDLED_NAME, Denoiser, Denoising


def get_source_arms(dataset: Dataset) -> QuerySet[Arm]:
    """Return the arms of `dataset` that hold PET volumes."""
    return dataset.arms.filter(pk__in=get_pet_volumes(dataset).values("arm"))


def get_default_source_arm(dataset: Dataset) -> Arm | None:
    """Return the baseline arm if it holds PET, or else the only PET arm that no denoiser made."""
    arms = get_source_arms(dataset)
    scanned = arms.exclude(origin=Arm.Origin.DENOISED)
    return arms.filter(baseline_of=dataset).first() or (scanned[0] if len(scanned) == 1 else None)


@transaction.atomic
def plan_denoising(
    dataset: Dataset,
    denoiser: Denoiser,
    *,
    source_arm: Arm | None = None,
    name: str = "",
    engine: str = DEFAULT_ENGINE,
) -> Denoising:
    """Create an arm called `name`, or after `denoiser`. A repeated request reuses it."""
    require_for_pet(denoiser)
    if denoiser.project_id != dataset.project_id:
        raise InputError("The denoiser belongs to another project.")
    Dataset.objects.select_for_update(no_key=True).get(pk=dataset.pk)
    arms = list(get_source_arms(dataset))
    if not arms or (source_arm and source_arm not in arms):
        raise InputError("There is no PET volume to denoise in this arm or dataset.")
    if engine != DEFAULT_ENGINE and denoiser.file and not denoiser.card.get("network"):
        raise InputError("PyTorch runs only models that Readroom trained. Choose ONNX Runtime.")
    source_arm = source_arm or get_default_source_arm(dataset)
    if source_arm is None:
        raise InputError("This dataset has no baseline arm. Choose the arm to denoise.")
    recipe = {"source_arm": source_arm, "denoiser": denoiser, "engine": engine}
    provenance = get_arm_provenance(denoiser, source_arm)
    name = name or _get_default_arm_name(dataset, denoiser, source_arm)
    arm = get_or_create_arm(dataset, name, Arm.Origin.DENOISED, provenance)
    if existing := Denoising.objects.filter(arm=arm, **recipe).first():
        return existing
    active_denoisings = Denoising.objects.filter(arm=arm, job__state__in=Job.ACTIVE)
    if arm.stimuli.exists() or active_denoisings.exists():
        raise InputError(f"The arm {arm} holds other images. Give the new arm another name.")
    arm.provenance = provenance
    arm.save(update_fields=["provenance"])
    return Denoising.objects.update_or_create(arm=arm, defaults=recipe)[0]


def _get_default_arm_name(dataset: Dataset, denoiser: Denoiser, source_arm: Arm) -> str:
    """Return the denoiser's name, unless an upgrade gave that name to another bundled model."""
    if denoiser.source != Denoiser.Source.BUNDLED:
        return denoiser.name
    bundled = dataset.arms.filter(denoising__denoiser__source=Denoiser.Source.BUNDLED)
    if is_superseded(denoiser):
        own = bundled.filter(denoising__denoiser=denoiser, denoising__source_arm=source_arm)
        return BUNDLED_NAME if own.filter(name=BUNDLED_NAME).exists() else denoiser.name
    if bundled.filter(name=denoiser.name).exclude(denoising__denoiser=denoiser).exists():
        return f"{denoiser.name} {denoiser.sha256[:8]}"
    return denoiser.name


@transaction.atomic
def denoise_dataset(dataset: Dataset, user: User | None, denoiser: Denoiser, **options: Any) -> Job:
    """Create the arm and start its job. `options` are those of `plan_denoising`."""
    return start_denoising(plan_denoising(dataset, denoiser, **options), user)


def get_pending_stimuli(denoising: Denoising) -> QuerySet[Stimulus]:
    """Return the source volumes that have no up-to-date counterpart in the arm."""
    denoised = denoising.arm.stimuli.annotate(
        source=Cast(KT("provenance__input_sha256"), CharField())
    )
    current = denoised.filter(stale=False, case=OuterRef("case"), source=OuterRef("sha256"))
    sources = get_pet_volumes(denoising.arm.dataset).filter(arm=denoising.source_arm_id)
    return sources.exclude(Exists(current)).select_related("case")


@transaction.atomic
def start_denoising(denoising: Denoising, user: User | None) -> Job:
    """Start a job for the cases that the arm lacks, or return the job that is active."""
    denoising = Denoising.objects.select_for_update(no_key=True).get(pk=denoising.pk)
    if denoising.job and denoising.job.is_active:
        return denoising.job
    if denoising.source_arm is None:
        raise InputError(f"The source arm of {denoising.arm} was deleted.")
    sources, dataset = get_pending_stimuli(denoising), denoising.arm.dataset
    if not sources:
        raise InputError(f"The arm {denoising.arm} is complete already.")
    denoising.job = start_batch(
        "experiments.denoise_case",
        project=dataset.project,
        user=user,
        title=f"Denoise {dataset} with {denoising.denoiser}",
        parts={
            source.case.label: {"denoising_id": denoising.pk, "case_id": source.case_id}
            for source in sources
        },
        link=reverse("experiments:evaluation", args=[dataset.pk]),
    )
    denoising.save(update_fields=["job"])
    log_audit_event(user, "started denoising", denoising, cases=len(sources))
    return denoising.job


def denoise_case(denoising_id: str, case_id: str, report_progress: ProgressCallback) -> None:
    """Denoise one case into the arm of the denoising, and measure that case again."""
    denoising = Denoising.objects.filter(pk=denoising_id).first()
    stimuli = Stimulus.objects.filter(case=UUID(case_id))
    source = denoising and stimuli.filter(arm=denoising.source_arm_id).first()
    if not (denoising and source):
        raise InputError("The case or its arm was deleted in the meantime.")
    denoise_stimulus(denoising, source, report_progress)
    measure_case(source.case)


def denoise_stimulus(
    denoising: Denoising, source: Stimulus, report_progress: ProgressCallback | None = None
) -> Stimulus:
    """Denoise `source`, and store the result in the arm of `denoising`."""
    if source.suv_problem and denoising.denoiser.card.get("units") == Units.SUV:
        raise InputError(f"The model needs SUV, which this scan lacks. {source.suv_problem}")
    volume, provenance = apply_denoiser(
        denoising.denoiser, load_volume(source), denoising.engine, report_progress
    )
    with transaction.atomic():
        Case.objects.select_for_update(no_key=True).get(pk=source.case_id)
        if not Stimulus.objects.filter(pk=source.pk, stale=False).exists():
            raise InputError("The scan was corrected while it was denoised. Run the job again.")
        provenance |= {
            "denoiser": denoising.arm.provenance["denoiser"],  # an upgrade may have renamed it
            "input_arm": source.arm.name,
            "input_sha256": source.sha256,
        }
        return store_volume(source.case, denoising.arm, volume, provenance)
