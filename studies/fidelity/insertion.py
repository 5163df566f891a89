"""Copies a dataset with synthetic lesions inserted, and stores each lesion as a region."""

from dataclasses import asdict
from typing import Any

import numpy as np
from django.db import transaction

from inference.errors import InputError
from inference.lesions.settings import LesionSettings
from studies.core.audit import log_audit_event
from studies.core.jobs.start import start_batch
from studies.core.models import Job, User
from studies.datasets import store
from studies.datasets.models import Arm, Dataset, Stimulus
from studies.datasets.regions import add_region, copy_regions
from studies.datasets.services import create_dataset
from studies.fidelity.models import CaseCopy
from studies.fidelity.sources import (
    INSERTED_ORIGIN_PREFIX,
    load_lesion_mask,
    lock_cases,
    select_scans,
)

MAX_LESIONS = 20


@transaction.atomic
def start_lesion_insertion(
    dataset: Dataset,
    user: User | None,
    recipe: LesionSettings,
    *,
    name: str = "",
    arm: Arm | None = None,
    percent: float = 50,
    most_in_a_case: int = 3,
) -> tuple[Dataset, Job]:
    """Create the new dataset and start the batch that fills it. Return both.

    `percent` of the cases get from one to `most_in_a_case` lesions. The lesion kinds of `recipe`
    are used equally often.
    """
    sources = list(select_scans(dataset, arm).select_related("case"))
    rng, kinds = np.random.default_rng(recipe.seed), recipe.kinds
    counts = np.zeros(len(sources), dtype=int)
    chosen = rng.permutation(len(sources))[: max(round(percent * len(sources) / 100), 1)]
    counts[chosen] = rng.integers(1, most_in_a_case + 1, len(chosen))
    kind_indices = rng.permutation(np.resize(rng.permutation(len(kinds)), counts.sum()))
    name = name or f"{dataset.name[:130]} with lesions"
    target = create_dataset(dataset.project, user, name, simulated=dataset.simulated)
    parts = {
        source.case.label: {
            "source_id": source.pk,
            "dataset_id": target.pk,
            "number": number,
            "kinds": [kinds[kind_index] for kind_index in case_kind_indices],
            "recipe": recipe.model_dump(),
        }
        for number, (source, case_kind_indices) in enumerate(
            zip(sources, np.split(kind_indices, counts.cumsum()[:-1]), strict=True)
        )
    }
    log_audit_event(user, "inserted lesions", target, source=dataset.name, seed=recipe.seed)
    title = f"Insert lesions into {dataset}"
    return target, start_batch(
        "fidelity.insert_lesions",
        project=dataset.project,
        user=user,
        title=title,
        parts=parts,
        link=target.get_absolute_url(),
    )


def copy_case_with_lesions(
    *,
    source_id: str,
    dataset_id: str,
    number: int,
    kinds: list[list[float]],
    recipe: dict[str, Any],
) -> None:
    """Store a copy of the stimulus `source_id` with a lesion for each (diameter, contrast).

    `number` is the case's index in the batch, which seeds its sites. The copy keeps its subject, CT
    and regions, so outlined lesions remain part of the truth.
    """
    from inference.lesions.insertion import SyntheticLesion, compute_lesion_mask, insert_lesions
    from inference.lesions.sites import find_sites

    source = Stimulus.objects.filter(pk=source_id, stale=False).first()
    dataset, settings = Dataset.objects.filter(pk=dataset_id).first(), LesionSettings(**recipe)
    if not (source and dataset):
        raise InputError("The scan or the new dataset was changed or deleted in the meantime.")
    original, volume, sites = source.case, store.load_volume(source), []
    if kinds:
        rng = np.random.default_rng([settings.seed, number])
        sites = find_sites(
            volume, rng, max(settings.diameters_mm), load_lesion_mask(original, volume)
        )
    if len(sites) < len(kinds):
        raise InputError(
            f"Lesions need uniform soft tissue, and the scan has room for {len(sites)} of the "
            f"{len(kinds)} asked for. Ask for fewer or smaller ones."
        )
    lesions = [SyntheticLesion(site, *kind) for site, kind in zip(sites, kinds, strict=False)]
    provenance = {"input_sha256": source.sha256, **recipe, "lesions": list(map(asdict, lesions))}
    inserted, ct = insert_lesions(volume, lesions, settings.resolution_mm), store.load_ct(original)
    with transaction.atomic():  # a case stored without its regions would count as healthy
        lock_cases([original])
        case = store.get_or_create_case(dataset, original.label, original.subject)
        case.dose_bq, case.modality = original.dose_bq, original.modality
        case.correction = original.correction
        case.save()
        CaseCopy.objects.get_or_create(case=case, defaults={"source": original})
        arm = store.get_or_create_arm(dataset, source.arm.name, Arm.Origin.INSERTED)
        store.store_volume(case, arm, inserted, provenance)
        copy_regions(original, case, volume)
        for count, lesion in enumerate(lesions, start=1):
            mask = np.zeros(volume.voxels_zyx.shape, dtype=bool)
            box, mask[box] = compute_lesion_mask(volume, lesion)
            origin = f"{INSERTED_ORIGIN_PREFIX}: {lesion.diameter_mm:g} mm, {lesion.contrast:g}:1"
            add_region(case, f"Inserted {count}", "lesion", mask, origin)
    if ct:
        store.store_ct(case, ct)
