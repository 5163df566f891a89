"""The arm of a dataset's long renders: its name, and whether it is the dataset's reference."""

from django.db import transaction

from studies.datasets.arms import set_arm_role
from studies.datasets.models import Arm, Dataset
from studies.datasets.store import get_or_create_arm

CONVERGED_ARM = "Converged"
MIN_REFERENCE_SPP = 32
"""The first sample count at which the tracer tests its stopping rule."""


def get_capped_arm_name(max_spp: int) -> str:
    """Return the name of the arm whose stills stopped at `max_spp`."""
    prefix = "Reference, capped" if max_spp >= MIN_REFERENCE_SPP else "Capped"
    return f"{prefix} at {max_spp} sample{'s' * (max_spp != 1)}"


def find_long_render_arm(dataset: Dataset, max_spp: int) -> Arm | None:
    """Return the dataset's converged or capped arm, or None if it has neither."""
    names = CONVERGED_ARM, get_capped_arm_name(max_spp)
    return dataset.arms.filter(origin=Arm.Origin.RENDERED, name__in=names).first()


@transaction.atomic
def get_long_render_arm(dataset: Dataset, max_spp: int, *, is_capped: bool) -> Arm:
    """Return the arm for a still that met the stopping rule or, if `is_capped`, hit `max_spp`.

    All cases share the arm, so it is called "Converged" only while no still in it was capped.
    """
    dataset = Dataset.objects.select_for_update(no_key=True).get(pk=dataset.pk)
    name = get_capped_arm_name(max_spp) if is_capped else CONVERGED_ARM
    arm = find_long_render_arm(dataset, max_spp)
    if arm is None:
        arm = get_or_create_arm(dataset, name, Arm.Origin.RENDERED, {"method": Arm.Method.NONE})
        if max_spp >= MIN_REFERENCE_SPP and dataset.reference_arm_id is None:
            set_arm_role(dataset, "reference", arm, None)
    elif is_capped and arm.name != name:
        arm.name = name
        arm.save(update_fields=["name"])
    return arm
