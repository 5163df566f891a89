"""Adds regions to a case, and resamples them to any of its volumes."""

import zlib
from dataclasses import dataclass
from functools import reduce
from itertools import count
from math import prod
from uuid import uuid4

import numpy as np
from django.db import transaction
from numpy.typing import ArrayLike, NDArray

from inference.errors import InputError
from inference.volumes.masks import resample_mask
from inference.volumes.privacy import LESION_WORDS
from inference.volumes.regions import NOISE_RADII_MM, compute_bounding_box, make_ellipsoid_mask
from inference.volumes.volume import Vector, Volume
from studies.core.audit import log_audit_event
from studies.core.models import User
from studies.datasets.arrays import deserialize_geometry, make_empty_volume, serialize_grid
from studies.datasets.models import Case, Region
from studies.datasets.store import get_primary_volume, load_volume, translate_protected_error

PROPOSED = "Proposed automatically"
"""The origin of an automatic liver region, which a placed or imported one replaces."""


def get_case_grid(case: Case) -> Volume:
    """Return an empty volume on the grid of the case's primary volume."""
    return make_empty_volume(get_primary_volume(case).geometry)


def add_region(
    case: Case, name: str, kind: str, mask_zyx: NDArray[np.bool_], origin: str = ""
) -> Region:
    """Store `mask_zyx`, on the primary volume's grid, or return an identical existing region.

    A case has one liver region: a new one replaces a proposed one, and is otherwise refused.
    """
    if not mask_zyx.any():
        raise InputError("The region covers no voxel of the scan.")
    mask = get_case_grid(case).with_voxels(mask_zyx).crop_to_box(compute_bounding_box(mask_zyx))
    bits, grid = zlib.compress(np.packbits(mask.voxels_zyx).tobytes()), serialize_grid(mask)
    voxel_count = int(mask.voxels_zyx.sum())
    with transaction.atomic():
        Case.objects.select_for_update(no_key=True).get(pk=case.pk)
        candidates = Region.objects.filter(case=case, voxel_count=voxel_count)
        for candidate in (
            candidates.exclude(origin=PROPOSED) if kind == Region.Kind.LIVER else candidates
        ):
            if bytes(candidate.bits) == bits and candidate.geometry == grid:
                return candidate
        if kind == Region.Kind.LIVER:
            if origin == PROPOSED and (liver := case.regions.filter(kind=kind).first()):
                return liver  # it was placed while the proposal was being computed
            require_no_placed_liver(case)
            delete_proposed_livers(case)
        used_names = set(Region.objects.filter(case=case).values_list("name", flat=True))
        names = (name if number == 1 else f"{name[:90]} ({number})" for number in count(1))
        return Region.objects.create(
            case=case,
            name=next(unique_name for unique_name in names if unique_name not in used_names),
            kind=kind,
            origin=origin,
            geometry=grid,
            bits=bits,
            voxel_count=voxel_count,
            volume_ml=voxel_count * mask.geometry.voxel_ml,
        )


def find_placed_liver(case: Case) -> Region | None:
    """Return the liver region that was placed or imported, as opposed to proposed."""
    return case.regions.filter(kind=Region.Kind.LIVER).exclude(origin=PROPOSED).first()


def require_no_placed_liver(case: Case) -> None:
    """Raise `InputError` if `case` has a placed or imported liver region."""
    if liver := find_placed_liver(case):
        raise InputError(
            f"Case {case} already has the liver region “{liver.name}”, and a case has only one. "
            "Delete that region or change its kind first."
        )


def delete_proposed_livers(case: Case) -> None:
    """Delete the automatic liver regions, or raise `InputError` if one is in use."""
    with translate_protected_error(f"The proposed liver region of case {case}"):
        case.regions.filter(kind=Region.Kind.LIVER, origin=PROPOSED).delete()


def get_liver_mask(case: Case, volume: Volume) -> NDArray[np.bool_] | None:
    """Return the liver's voxels on the grid of `volume`, or None if the case has no liver region.

    Cases stored before the limit of one may have several regions; this is then their union.
    """
    masks = [
        get_region_mask(liver, volume) for liver in case.regions.filter(kind=Region.Kind.LIVER)
    ]
    return reduce(np.logical_or, masks) if masks else None


def copy_regions(source: Case, target: Case, volume: Volume) -> None:
    """Copy every region of `source`. `volume` has the primary volume's grid of `target`."""
    liver_zyx = get_liver_mask(source, volume)
    for region in source.regions.all():
        is_liver = region.kind == Region.Kind.LIVER
        mask = liver_zyx if is_liver and liver_zyx is not None else get_region_mask(region, volume)
        add_region(target, region.name, region.kind, mask, region.origin)


@dataclass(frozen=True)
class Ellipsoid:
    centre_mm: ArrayLike
    radii_mm: Vector = NOISE_RADII_MM
    radii_voxels: Vector | None = None
    threshold_percent: float = 0
    """If set, only voxels at or above this percentage of the ellipsoid's maximum are included."""

    def __str__(self) -> str:
        radii = "×".join(f"{radius:.4g}" for radius in self.radii_voxels or self.radii_mm)
        threshold_label = (
            f", {self.threshold_percent:.3g}% of its maximum" if self.threshold_percent else ""
        )
        return (
            f"Ellipsoid, radii {radii} {'voxels' if self.radii_voxels else 'mm'}{threshold_label}"
        )

    def make_mask(self, volume: Volume) -> NDArray[np.bool_]:
        """Return the ellipsoid's voxels in `volume`, after thresholding."""
        mask = make_ellipsoid_mask(
            volume, self.centre_mm, self.radii_mm, radii_voxels=self.radii_voxels
        )
        if self.threshold_percent and mask.any():
            inside = volume.voxels_zyx[mask]
            mask[mask] = inside >= inside.max() * self.threshold_percent / 100
        return mask


def add_ellipsoid(
    case: Case, name: str, kind: str, centre_mm: ArrayLike, radii_mm: Vector = NOISE_RADII_MM
) -> Region:
    """Store an ellipsoid without a threshold as a region of `case`."""
    ellipsoid = Ellipsoid(centre_mm, radii_mm)
    return add_region(case, name, kind, ellipsoid.make_mask(get_case_grid(case)), str(ellipsoid))


@transaction.atomic
def reclassify_region(region: Region, user: User, kind: str) -> None:
    """Change the kind under a new id, so that what was measured as the old kind is not reused."""
    if kind not in Region.Kind.values:
        raise InputError(
            f"A region's kind is one of {', '.join(Region.Kind.values)}, not '{kind}'."
        )
    case = Case.objects.select_for_update(no_key=True).get(pk=region.case_id)
    with translate_protected_error(f"The region {region}"):
        region.delete()
    if kind == Region.Kind.LIVER:
        require_no_placed_liver(case)
        delete_proposed_livers(case)
    region.pk, region.kind = uuid4(), kind
    region.save(force_insert=True)
    log_audit_event(user, "reclassified region", region, kind=kind)


def add_ellipsoid_region(case: Case, user: User, kind: str, ellipsoid: Ellipsoid) -> Region:
    """Store `ellipsoid`, thresholded on the primary volume, and log it for `user`."""
    mask = ellipsoid.make_mask(load_volume(get_primary_volume(case)))
    with transaction.atomic():
        region = add_region(case, kind.capitalize(), kind, mask, str(ellipsoid))
        log_audit_event(user, "added region", region)
    return region


def get_region_mask(region: Region, volume: Volume) -> NDArray[np.bool_]:
    """Return the voxels of `region` on the grid of `volume`."""
    shape = region.geometry["shape_zyx"]
    packed = np.frombuffer(zlib.decompress(region.bits), np.uint8)
    voxels = np.unpackbits(packed, count=prod(shape)).reshape(shape)
    return resample_mask(Volume(voxels, deserialize_geometry(region.geometry)), volume)


def infer_region_kind(name: str) -> str:
    """Return the kind that `name` implies. Oedema and target margins are not lesions."""
    words = set(name.lower().split())
    if words & LESION_WORDS and not words & {"edema", "oedema", "ctv", "ptv", "itv"}:
        return Region.Kind.LESION
    is_liver = "liver" in words and not words & {"vein", "remnant"}
    return Region.Kind.LIVER if is_liver else Region.Kind.OTHER
