"""Compares one slice of a case's stored volumes across arms."""

from typing import TYPE_CHECKING

from inference.errors import InputError
from inference.volumes.orientation import is_same_grid
from studies.datasets.arms import get_reference_arm
from studies.datasets.models import Case, Region
from studies.datasets.regions import get_region_mask
from studies.datasets.store import load_volume
from studies.experiments.measurements import get_pet_volumes

if TYPE_CHECKING:
    from studies.reports.document import Section

MAX_ARMS = 8


def build_slices_section(case: Case, region: Region | None, plane: str) -> "Section":
    """Return the slices through `region` of the arms with the reference's grid and units."""
    from studies.reports.pet.slices import Plane, SliceComparison, find_point_of_interest

    reference = get_reference_arm(case.dataset)
    stimuli = get_pet_volumes(case.dataset).filter(case=case).select_related("arm")
    ordered = sorted(
        stimuli, key=lambda stimulus: (stimulus.arm != reference, stimulus.arm.created_at)
    )
    if not ordered:
        raise InputError(f"{case} has no PET volume.")
    volumes = {stimulus.arm.name: load_volume(stimulus) for stimulus in ordered[:MAX_ARMS]}
    first = volumes[ordered[0].arm.name]
    comparable = {
        arm: v for arm, v in volumes.items() if is_same_grid(v, first) and v.units == first.units
    }
    point = find_point_of_interest(first, get_region_mask(region, first) if region else None)
    title = f"{plane.title()} slice through {region.name if region else 'the middle'}"
    section = SliceComparison.from_volumes(title, comparable, point, Plane(plane)).build_section()
    if omitted_arms := [arm for arm in volumes if arm not in comparable]:
        section.add_parts(f"Not shown, since the grid or units differ: {', '.join(omitted_arms)}.")
    return section
