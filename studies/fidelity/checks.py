"""Starts, computes, reports and deletes the fidelity check of a denoiser."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any
from uuid import UUID

import numpy as np
from django.db import transaction

from inference.errors import InputError
from inference.lesions.settings import LesionSettings
from inference.volumes.volume import Volume
from studies.core.audit import log_audit_event
from studies.core.jobs.start import start_job
from studies.core.models import User
from studies.datasets import services, store
from studies.datasets.models import Arm, Dataset, Stimulus
from studies.datasets.regions import get_liver_mask
from studies.experiments.denoisers import apply_denoiser, require_for_pet
from studies.experiments.models import Denoiser
from studies.fidelity.models import FidelityCheck
from studies.fidelity.sources import get_suv_volumes, load_lesion_mask, lock_cases, select_scans
from studies.reports.document import Section

if TYPE_CHECKING:
    from inference.lesions.assessment import FidelityScan

MAX_CASES = 200
MAX_LESIONS_PER_KIND = 1000


@transaction.atomic
def start_check(
    dataset: Dataset,
    user: User | None,
    denoiser: Denoiser,
    recipe: LesionSettings,
    *,
    arm: Arm | None = None,
    reference: Arm | None = None,
    cases: int = 10,
    lesions_of_each_kind: int = 60,
) -> FidelityCheck:
    """Create a check of `denoiser` on `cases` scans sampled with `recipe.seed`, and start it."""
    require_for_pet(denoiser)
    sources = list(select_scans(dataset, arm))
    if reference and reference.pk == sources[0].arm_id:
        raise InputError("The reference must be a different arm from the one that is denoised.")
    sampled_indices = np.sort(np.random.default_rng(recipe.seed).permutation(len(sources))[:cases])
    check = FidelityCheck(dataset=dataset, denoiser_name=denoiser.name)
    check.job = start_job(
        "fidelity.run_check",
        project=dataset.project,
        user=user,
        title=f"Check the fidelity of {check}",
        arguments={
            "check_id": check.pk,
            "denoiser_id": denoiser.pk,
            "source_ids": [sources[index].pk for index in sampled_indices],
            "reference_id": reference and reference.pk,
            "recipe": recipe.model_dump(),
            "lesions_of_each_kind": lesions_of_each_kind,
        },
        link=check.get_absolute_url(),
    )
    check.save()
    log_audit_event(user, "started fidelity check", check)
    return check


def compute_check(
    report_progress: Callable[[int, int], None],
    *,
    check_id: str,
    denoiser_id: str,
    source_ids: list[str],
    reference_id: str | None,
    recipe: dict[str, Any],
    lesions_of_each_kind: int,
) -> None:
    """Store the assessment and the gallery of the check `check_id`, unless it already has them."""
    from inference.lesions.assessment import assess_denoiser
    from studies.fidelity.gallery import store_gallery

    check = FidelityCheck.objects.filter(pk=check_id).first()
    denoiser = Denoiser.objects.filter(pk=denoiser_id).first()
    sources = list(get_suv_volumes(check.dataset).filter(pk__in=source_ids)) if check else []
    if not (check and denoiser) or len(sources) < len(source_ids):
        raise InputError("The denoiser or a scan was changed or deleted in the meantime.")
    if check.assessment:
        return

    def denoise(volume: Volume) -> Volume:
        denoised, provenance = apply_denoiser(denoiser, volume)
        check.provenance |= provenance
        return denoised

    scans, settings = _load_scans(sources, reference_id), LesionSettings(**recipe)
    assessment, gallery = assess_denoiser(
        scans,
        len(sources),
        (denoiser.name, denoise),
        settings,
        lesions_of_each_kind,
        report_progress,
    )
    check.provenance |= {
        "version": store.VERSION,
        "input_arm": sources[0].arm.name,
        "input_sha256": {source.case.label: source.sha256 for source in sources},
    }
    with transaction.atomic():
        report_progress(1, 1)
        check.assessment = assessment.model_dump(mode="json")
        cases = {source.case.label: source.case for source in sources}
        lock_cases(list(cases.values()))
        check.gallery = store_gallery(check, gallery.items, cases)
        check.save(update_fields=["assessment", "gallery", "provenance"])


def _load_scans(sources: Sequence[Stimulus], reference_id: str | None) -> Iterator["FidelityScan"]:
    from inference.lesions.assessment import FidelityScan

    reference = UUID(reference_id) if reference_id else None
    for source in sources:
        case, volume = source.case, store.load_volume(source)
        references = get_suv_volumes(case.dataset).filter(case=case, arm=reference)
        yield FidelityScan(
            name=case.label,
            subject=str(case.subject_id),
            volume=volume,
            lesions_zyx=load_lesion_mask(case, volume),
            liver_zyx=get_liver_mask(case, volume),
            reference=next(map(store.load_volume, references), None),
        )


def build_check_sections(check: FidelityCheck) -> list[Section]:
    """Return the report sections of `check`, or none while it has not finished."""
    from inference.lesions.results import FidelityAssessment
    from studies.fidelity.report.sections import build_sections

    if not check.assessment:
        return []
    assessment = FidelityAssessment.model_validate(check.assessment)
    return build_sections(assessment, check.provenance, simulated=check.dataset.simulated)


def render_check_report(check: FidelityCheck) -> str:
    """Return the report of `check` as HTML, or raise `InputError` if it has not finished."""
    from inference.lesions.worst_cases import CroppedWorstCase
    from studies.fidelity.gallery import list_worst_cases, load_crops
    from studies.fidelity.report.sections import render_report

    if not check.assessment:
        raise InputError("This check has not finished, so it has no report.")
    items = [
        CroppedWorstCase(worst_case, load_crops(case))
        for worst_case, case in list_worst_cases(check)
    ]
    return render_report(f"Fidelity of {check}", build_check_sections(check), items)


@transaction.atomic
def delete_check(check: FidelityCheck, user: User) -> None:
    """Delete `check` and its gallery, or raise `InputError` while its job is active."""
    if check.job and check.job.is_active:
        raise InputError("This check is running. Cancel it first.")
    log_audit_event(user, "deleted fidelity check", check)
    if check.gallery:
        services.delete_object(check.gallery, user)
    check.delete()
