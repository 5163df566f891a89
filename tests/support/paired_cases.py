"""Cases with a low-count and a high-count PET scan, for training and evaluation."""

from studies.datasets.arms import set_arm_role
from studies.datasets.regions import add_ellipsoid
from studies.datasets.store import get_or_create_arm, get_or_create_case, store_volume
from tests.support.phantoms import LESION_MM, LIVER_MM, make_small_scan


def add_paired_case(dataset, seed):
    case = get_or_create_case(dataset, f"Case {seed}")
    for arm, noise in (("Low 30%", 0.2 + 0.01 * seed), ("High count", 0.03)):
        store_volume(case, get_or_create_arm(dataset, arm), make_small_scan(seed, noise))
    set_arm_role(dataset, "reference", get_or_create_arm(dataset, "High count"), None)
    add_ellipsoid(case, "Tumour", "lesion", LESION_MM, (9, 9, 9))
    add_ellipsoid(case, "Liver", "liver", LIVER_MM)
    return case
