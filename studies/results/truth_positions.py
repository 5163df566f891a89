"""Checks that the lesions of a truth table lie inside their scans and inside the body."""

from collections import defaultdict

import numpy as np

from inference.errors import InputError
from inference.volumes.body import compute_body_mask
from studies.datasets.models import Stimulus
from studies.datasets.store import load_volume
from studies.design.models import Phase
from studies.results.truth_selection import TruthRows, get_detection_questions

COORDINATE_HINT = (
    "x_mm, y_mm and z_mm must be patient coordinates in millimetres (LPS), not voxel indices or "
    "RAS coordinates."
)


def validate_lesion_positions(phase: Phase, rows: TruthRows) -> None:
    """Raise `InputError` for the first lesion in `rows` that is outside its scan or the body."""
    rows_by_case = defaultdict(list)
    for row in rows:
        if row["truth"] and None not in row["centre_mm"]:
            rows_by_case[row["case"]].append(row)
    scans = _get_scans_by_label(phase)
    for label, case_rows in rows_by_case.items():
        if label in scans:
            _validate_case(scans[label], case_rows)


def _get_scans_by_label(phase: Phase) -> dict[str, Stimulus]:
    """Return one volume for each case label: the baseline that readers saw, if `phase` has one.

    The other cases of the datasets are included, because a later phase may use the same table.
    """
    volumes = Stimulus.objects.filter(
        kind=Stimulus.Kind.VOLUME, case__dataset__in=phase.stimuli.values("case__dataset")
    ).select_related("case")
    scans = {volume.case.label: volume for volume in volumes.order_by("-arm__created_at")}
    for block, _ in get_detection_questions(phase):
        baseline = phase.stimuli.filter(block=block.key, arm=block.arms[0]).values("stimulus")
        scans |= {volume.case.label: volume for volume in volumes.filter(pk__in=baseline)}
    return scans


def _validate_case(scan: Stimulus, rows: TruthRows) -> None:
    volume = load_volume(scan)
    # The widened mask accepts lesions in the skin.
    body_zyx = compute_body_mask(volume, dilated=True)
    for row in rows:
        index_zyx = np.rint(volume.geometry.to_index_ijk(row["centre_mm"]))[::-1]
        is_in_scan = ((index_zyx >= 0) & (index_zyx < body_zyx.shape)).all()
        if not (is_in_scan and body_zyx[tuple(index_zyx.astype(int))]):
            position = ", ".join(f"{value:g}" for value in row["centre_mm"])
            raise InputError(
                f"Lesion “{row['lesion']}” of case “{row['case']}” at ({position}) lies outside "
                f"the {'body' if is_in_scan else 'scan'}. {COORDINATE_HINT}"
            )
