"""Quarantines series that may have burned-in identifiers until a coordinator reviews them."""

from dataclasses import asdict, replace
from functools import partial
from io import BytesIO
from itertools import islice
from typing import Any

import numpy as np
from django.core.files import File
from django.core.files.base import ContentFile

from inference.errors import InputError
from inference.volumes.dicom.index import DicomSeries
from inference.volumes.dicom.read import LoadedScan, iter_rgb_images
from inference.volumes.suv.facts import PetFacts
from studies.core.audit import log_audit_event
from studies.core.models import User
from studies.datasets import previews
from studies.datasets.arrays import ArrayFile, read_stored_volume, serialize_grid
from studies.datasets.importing.match import CaseMatcher, ImageOrigin
from studies.datasets.importing.options import ImportOutcome, ImportStatus
from studies.datasets.importing.persistence import (
    IMPORT_PROVENANCE,
    attach_ct,
    store_image,
    store_scan,
)
from studies.datasets.models import Dataset, HeldSeries, Stimulus
from studies.datasets.store import save_new_files, store_still

MAX_HELD_IMAGES = 36


def hold_series(
    dataset: Dataset, series: DicomSeries, origin: ImageOrigin, arm: str, scan: LoadedScan | None
) -> ImportOutcome:
    """Store `series` as a `HeldSeries`: as a volume, or as 2D images if `scan` is None."""
    details: dict[str, Any] = {"origin": origin.model_dump()}
    content: File
    if scan:
        content, preview = (
            ArrayFile(scan.volume.voxels_zyx),
            previews.render_projection_montage(scan.volume),
        )
        facts = asdict(replace(scan, volume=None, pet=None))  # type: ignore[arg-type]
        details["scan"] = facts | {"pet": scan.pet and scan.pet.model_dump()}
        details |= {"grid": serialize_grid(scan.volume), "units": scan.volume.units}
    else:
        images = list(islice(iter_rgb_images(series), MAX_HELD_IMAGES + 1))
        if len(images) > MAX_HELD_IMAGES:
            raise InputError(
                f"It is not a volume, and has more than {MAX_HELD_IMAGES} captured images."
            )
        np.savez_compressed(packed := BytesIO(), *images)
        content, preview = File(packed), previews.render_montage(images)
    files = {".npy" if scan else ".npz": content, ".png": ContentFile(preview)}
    with save_new_files(dataset, files) as (file, preview_name):
        HeldSeries.objects.create(
            dataset=dataset,
            title=f"{series.title} of {origin.subject_label}",
            reason=series.hold_reason,
            arm_name=arm,
            source_token=origin.source,
            file=file,
            preview=preview_name,
            details=details,
        )
    return ImportOutcome(ImportStatus.HELD, "", series.hold_reason)


def release_series(held: HeldSeries, user: User) -> None:
    """Add the images of `held` to its dataset, and delete the quarantine record."""
    matcher, origin = CaseMatcher(held.dataset), ImageOrigin(**held.details["origin"])
    if facts := held.details.get("scan"):
        volume = read_stored_volume(held.file, held.details["grid"], held.details["units"])
        scan = LoadedScan(
            **facts | {"volume": volume, "pet": facts["pet"] and PetFacts(**facts["pet"])}
        )
        if held.arm_name:
            store_scan(
                matcher, matcher.claim_slot(origin, held.arm_name), origin, held.arm_name, scan
            )
        else:
            attach_ct(matcher.find_in_frame(origin.subject, origin.frame), origin, volume)
    else:
        _release_images(held, matcher, origin)
    log_audit_event(user, "released held images", held)
    held.delete()


def _release_images(held: HeldSeries, matcher: CaseMatcher, origin: ImageOrigin) -> None:
    if Stimulus.objects.filter(case__dataset=held.dataset, kind=Stimulus.Kind.VOLUME).exists():
        raise InputError("These are pictures, and this dataset holds volumes. Discard them.")
    with held.file.open("rb") as content, np.load(content) as images:
        for index, pixels in enumerate(images.values()):
            source = origin.source if index == 0 else matcher.hash_name(f"{origin.source} {index}")
            still = origin.model_copy(update={"kind": Stimulus.Kind.STILL, "source": source})
            store = partial(
                store_still, pixels=pixels, provenance=IMPORT_PROVENANCE, source_token=source
            )
            store_image(matcher, matcher.claim_slot(still, held.arm_name), held.arm_name, store)
