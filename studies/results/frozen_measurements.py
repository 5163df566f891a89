"""A study's own copies of its volume measurements, which outlive changes to the dataset."""

from uuid import UUID

from django.db.models import QuerySet
from django.db.models.functions import Coalesce

from studies.design.models import Phase
from studies.experiments.models import Measurement
from studies.results.inputs import ResultInputs
from studies.results.models import FrozenMeasurement

BATCH_SIZE = 500


def freeze_measurements(phase: Phase, inputs: ResultInputs) -> None:
    """Create a row for each measurement of `inputs` that no earlier version of `phase` has."""
    existing_keys = set(phase.frozen_measurements.values_list("stimulus", "source_id"))
    region_ids = {region.id for region in inputs.regions}
    stored_values = _load_dataset_values(phase)
    rows = []
    for _, stimulus_id, source_id in inputs.measurements:
        if (stimulus_id, source_id) not in existing_keys:
            values = stored_values.get((stimulus_id, source_id))
            needs_reference = values is None and source_id not in region_ids
            rows.append(
                FrozenMeasurement(
                    phase=phase,
                    stimulus_id=stimulus_id,
                    source_id=source_id,
                    values=values,
                    pending_reference_id=source_id if needs_reference else None,
                )
            )
    FrozenMeasurement.objects.bulk_create(rows, BATCH_SIZE)


def get_pending_measurements(phase: Phase) -> QuerySet[FrozenMeasurement]:
    """Return the frozen measurements of `phase` whose values are not computed yet."""
    return phase.frozen_measurements.filter(values__isnull=True)


def copy_finished_measurements(phase: Phase) -> None:
    """Complete the pending rows of `phase` that the dataset's own job has computed meanwhile."""
    if rows := list(get_pending_measurements(phase)):
        stored_values = _load_dataset_values(phase)
        for row in rows:
            if (values := stored_values.get((row.stimulus_id, row.source_id))) is not None:
                complete_measurement(row, values)


def complete_measurement(row: FrozenMeasurement, values: dict[str, float]) -> None:
    """Store `values` unless `row` already has some, and release its reference stimulus."""
    pending = FrozenMeasurement.objects.filter(pk=row.pk, values__isnull=True)
    pending.update(values=values, pending_reference=None)


def _load_dataset_values(phase: Phase) -> dict[tuple[UUID, UUID], dict[str, float]]:
    measurements = Measurement.objects.filter(stimulus__in=phase.stimuli.values("stimulus"))
    rows = measurements.values_list("stimulus", Coalesce("region", "reference"), "values")
    return {(stimulus_id, source_id): values for stimulus_id, source_id, values in rows}
