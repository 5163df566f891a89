"""The mutable data that a phase's results depend on, captured as one immutable value.

The protocol, the stimuli and the responses of an ended phase cannot change. Everything else is
read here and nowhere else, so that storing a `ResultInputs` fixes the results.
"""

from typing import NamedTuple
from uuid import UUID

from django.db.models import QuerySet
from pydantic import BaseModel, ConfigDict
from pydantic_core import to_json

from studies.datasets.arms import get_reference_arm
from studies.datasets.arrays import Grid
from studies.datasets.demographics import get_demographics_by_case
from studies.datasets.models import Case, Dataset, Region
from studies.design.models import FrozenStimulus, Phase
from studies.experiments.measurement_tables import get_current_measurements, get_subject_names
from studies.experiments.measurements import list_missing_measurements
from studies.results.models import Exclusion, ResultVersion
from studies.results.truth_selection import select_truth_table


class StoredValue(BaseModel):
    """Stored as JSON in `ResultVersion.inputs`, so changing a field needs a data migration."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", ser_json_bytes="hex", val_json_bytes="hex"
    )


class CaseInputs(StoredValue):
    label: str
    subject_id: UUID
    subject_name: str
    sex: str
    age_years: float | None
    weight_kg: float | None
    height_m: float | None
    dose_bq: float | None


class RegionInputs(StoredValue):
    id: UUID
    case_id: UUID
    name: str
    kind: str
    geometry: Grid
    bits: bytes

    def to_region(self) -> Region:
        """Return an unsaved `Region` with these voxels."""
        return Region(**dict(self))


class MeasurementKey(NamedTuple):
    """Identifies a measurement permanently, because stimuli and regions are immutable."""

    case_id: UUID
    stimulus_id: UUID
    source_id: UUID
    """The id of the region, or of the reference stimulus."""


class ResultInputs(StoredValue):
    cases: dict[UUID, CaseInputs]
    regions: list[RegionInputs]
    """Lesions and livers, in the order of their creation."""
    reference_arms: dict[str, str]
    """The arm that similarity is measured against, by the key of each block of volumes."""
    measurements: list[MeasurementKey]
    averages_livers: bool = True
    """False in results frozen by an upgrade, where each liver region of a case counted apart."""
    truth_table_id: UUID | None
    withdrawn_case_ids: list[UUID]
    exclusion_ids: list[UUID]


def capture_inputs(phase: Phase) -> ResultInputs:
    """Return the inputs of `phase` as the database holds them now."""
    blocks = [block for block in phase.protocol.blocks if not block.practice]
    volume_block_keys = [block.key for block in blocks if block.kind == "volume"]
    regions = Region.objects.filter(
        case__in=phase.stimuli.filter(block__in=[block.key for block in blocks]).values("case"),
        kind__in=[Region.Kind.LESION, Region.Kind.LIVER],
    ).order_by("created_at", "pk")
    region_inputs = [
        RegionInputs(**row | {"bits": bytes(row["bits"])})
        for row in regions.values(*RegionInputs.model_fields)
    ]
    reference_arms, measurements = {}, set()
    for key in volume_block_keys:
        stimuli = phase.stimuli.filter(block=key)
        dataset = Dataset.objects.get(pk__in=stimuli.values("case__dataset"))
        reference = get_reference_arm(dataset)
        reference_arms[key] = reference.name if reference else ""
        measurements |= _capture_measurements(
            dataset, stimuli, {region.id for region in region_inputs}
        )
    withdrawn_case_ids = get_withdrawn_case_ids(phase)
    truth_table = select_truth_table(phase, withdrawn_case_ids)
    return ResultInputs(
        cases=_capture_cases(phase),
        regions=region_inputs,
        reference_arms=reference_arms,
        measurements=sorted(measurements),
        truth_table_id=truth_table.pk if truth_table else None,
        withdrawn_case_ids=withdrawn_case_ids,
        exclusion_ids=get_exclusion_ids(phase),
    )


def parse_inputs(version: ResultVersion) -> ResultInputs:
    """Return the inputs stored in `version`."""
    return ResultInputs.model_validate_json(to_json(version.inputs))


def get_withdrawn_case_ids(phase: Phase) -> list[UUID]:
    """Return the sorted ids of the cases that are now withdrawn from the study of `phase`."""
    return sorted(phase.study.withdrawals.values_list("case", flat=True))


def get_exclusion_ids(phase: Phase) -> list[UUID]:
    """Return the sorted ids of all exclusion decisions on the readers of `phase`."""
    return sorted(Exclusion.objects.filter(reader__phase=phase).values_list("pk", flat=True))


def _capture_cases(phase: Phase) -> dict[UUID, CaseInputs]:
    names = get_subject_names(
        Case.objects.filter(dataset__in=phase.stimuli.values("case__dataset"))
    )
    cases = Case.objects.filter(pk__in=phase.stimuli.values("case"))
    demographics = get_demographics_by_case(cases)
    return {
        case.pk: CaseInputs(
            label=case.label,
            subject_id=case.subject_id,
            subject_name=names[case.pk],
            **demographics[case.pk]._asdict(),
            dose_bq=case.dose_bq,
        )
        for case in cases.order_by("label", "pk")
    }


def _capture_measurements(
    dataset: Dataset, stimuli: QuerySet[FrozenStimulus], region_ids: set[UUID]
) -> set[MeasurementKey]:
    """Return the keys of the measurements of `stimuli`, whether computed yet or not."""
    # The missing ones are listed first, so one that a worker stores meanwhile is not skipped.
    rows = [
        *list_missing_measurements(dataset),
        *get_current_measurements(dataset).values_list(
            "stimulus__case", "stimulus", "region", "reference"
        ),
    ]
    stimulus_ids = set(stimuli.values_list("stimulus", flat=True))
    return {
        MeasurementKey(case_id, stimulus_id, source_id)
        for case_id, stimulus_id, region_id, reference_id in rows
        if stimulus_id in stimulus_ids
        and (source_id := region_id if region_id in region_ids else reference_id)
    }
