"""Applies a coordinator's corrections to the inputs of a case's SUV."""

from contextlib import suppress

import numpy as np
from django.db import transaction

from inference.errors import InputError
from inference.volumes.suv.factors import (
    apply_suv_correction,
    compute_suv_factors,
    get_injection_parameters,
)
from inference.volumes.suv.facts import PetFacts, SuvCorrection, SuvUnavailableError
from inference.volumes.volume import Units
from studies.core.audit import log_audit_event
from studies.core.models import User
from studies.datasets.demographics import get_demographics
from studies.datasets.models import Case, Stimulus
from studies.datasets.store import load_volume, store_volume


def get_dicom_pet_stimuli(case: Case) -> list[Stimulus]:
    """Return the stimuli imported as DICOM PET, which can be converted to SUV again."""
    return list(case.stimuli.filter(pet__isnull=False).order_by("arm__created_at"))


def get_pet_facts(stimulus: Stimulus) -> tuple[PetFacts, SuvCorrection]:
    """Return the recorded SUV inputs of `stimulus`, and the correction applied to its voxels."""
    pet = stimulus.pet or {}
    return PetFacts(**pet.get("facts", {})), SuvCorrection(**pet.get("correction", {}))


def correct_suv(case: Case, user: User, correction: SuvCorrection) -> None:
    """Reconvert the case's DICOM PET volumes, and mark its other stimuli as stale.

    `correction` replaces any earlier one. A volume that a study has frozen is not changed, and is
    marked as stale too.
    """
    convert_sources(save_correction(case, user, correction), correction)


def save_correction(case: Case, user: User, correction: SuvCorrection) -> list[Stimulus]:
    """Store `correction`, and return the volumes that are stale until `convert_sources` has run."""
    sources = get_dicom_pet_stimuli(case)
    if not sources:
        raise InputError("Only a case that was imported as DICOM PET has an SUV to correct.")
    facts, _ = get_pet_facts(sources[0])
    compute_suv_factors(facts, correction)
    values = correction.model_dump(exclude_none=True)
    changed = [source for source in sources if _is_changed_by(source, correction)]
    with transaction.atomic():
        log_audit_event(user, "corrected SUV", case, before=case.correction, after=values)
        if changed and values != case.correction:
            case.stimuli.filter(pet__isnull=True).update(stale=True)
        case.stimuli.filter(pk__in=[source.pk for source in changed]).update(stale=True)
        for source in sources:
            if source not in changed:
                source.pet, source.stale = {**(source.pet or {}), "correction": values}, False
                source.save(update_fields=["pet", "stale"])
        case.correction, case.dose_bq = (
            values,
            get_injection_parameters(facts, correction)["dose_bq"],
        )
        case.save(update_fields=["correction", "dose_bq"])
        _update_unshared_subject(case)
    return changed


def convert_sources(sources: list[Stimulus], correction: SuvCorrection) -> None:
    """Apply `correction` to the voxels. It takes seconds, so call it outside any transaction."""
    for source in sources:
        with suppress(InputError):  # it stays stale
            _reconvert_stimulus(source, correction)


def _update_unshared_subject(case: Case) -> None:
    """Copy the case's values to its subject, unless another case would then show them."""
    subject = case.subject
    if not subject.cases.exclude(pk=case.pk).exists():
        for name, value in get_demographics(case)._asdict().items():
            setattr(subject, name, value)
        subject.save()


def _is_changed_by(source: Stimulus, correction: SuvCorrection) -> bool:
    facts, applied = get_pet_facts(source)
    if source.units != Units.SUV:
        return True
    try:
        return not np.allclose(
            compute_suv_factors(facts, applied), compute_suv_factors(facts, correction), 1e-6, 0
        )
    except SuvUnavailableError:
        return True


def _reconvert_stimulus(source: Stimulus, correction: SuvCorrection) -> None:
    facts, applied = get_pet_facts(source)
    volume = apply_suv_correction(load_volume(source), facts, applied, correction)
    pet = {**(source.pet or {}), "correction": correction.model_dump(exclude_none=True)}
    store_volume(
        source.case,
        source.arm,
        volume,
        source.provenance,
        pet=pet,
        source_token=source.source_token,
    )
