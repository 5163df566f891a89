"""Computes the measurements that a study's results still lack."""

from collections.abc import Callable
from functools import lru_cache

from django.db import transaction
from django.db.models import Q, QuerySet
from django.urls import reverse

from inference.errors import InputError
from inference.metrics.registry import MetricScope, compute_metrics
from inference.modalities import Modality
from studies.core.jobs.start import start_job
from studies.core.models import Job, User
from studies.datasets.store import VERSION, load_still, load_volume
from studies.design.enrolment import lock_phase_row
from studies.design.models import FrozenStimulus, Phase
from studies.experiments.measurements import compute_measurement_values
from studies.results.frozen_measurements import (
    complete_measurement,
    copy_finished_measurements,
    get_pending_measurements,
)
from studies.results.inputs import parse_inputs
from studies.results.models import StillMetrics


def ensure_study_measured(phase: Phase, user: User | None) -> list[Job]:
    """Return the jobs that compute the missing measurements of `phase`, starting them if needed."""
    copy_finished_measurements(phase)
    pending_by_job = (
        ("results.measure_volumes", get_pending_measurements(phase)),
        ("results.measure_stills", get_unmeasured_stills(phase)),
    )
    return [_get_or_start_job(job, phase, user) for job, rows in pending_by_job if rows.exists()]


@transaction.atomic
def _get_or_start_job(job_name: str, phase: Phase, user: User | None) -> Job:
    lock_phase_row(phase)
    earlier = Job.objects.filter(function=job_name, arguments__phase_id=str(phase.pk))
    return earlier.exclude(state=Job.State.DONE).first() or start_job(
        job_name,
        project=phase.study.project,
        user=user,
        title=f"Measure the images of {phase.study}",
        arguments={"phase_id": str(phase.pk)},
        link=reverse("results:overview", args=[phase.study_id]),
    )


def measure_pending_volumes(phase_id: str, report_progress: Callable[[int, int], None]) -> None:
    """Compute the pending measurements of a phase, in its frozen regions and references."""
    if (phase := Phase.objects.filter(pk=phase_id).first()) is None:
        return
    copy_finished_measurements(phase)
    pending = get_pending_measurements(phase).select_related("stimulus", "pending_reference")
    rows = list(pending.order_by("stimulus__case", "stimulus"))
    regions = {
        region.id: region.to_region()
        for version in phase.result_versions.all()
        for region in parse_inputs(version).regions
    }
    load_cached_volume = lru_cache(maxsize=2)(load_volume)
    for done_count, row in enumerate(rows, start=1):
        reference = load_cached_volume(row.pending_reference) if row.pending_reference else None
        region = None if row.pending_reference else regions[row.source_id]
        try:
            values = compute_measurement_values(load_cached_volume(row.stimulus), region, reference)
        except InputError:
            values = {}
        complete_measurement(row, values)
        report_progress(done_count, len(rows))


def get_unmeasured_stills(phase: Phase) -> QuerySet[FrozenStimulus]:
    """Return the stills of `phase` that have a reference arm but no stored metrics."""
    condition = Q(pk=None)
    for block in phase.protocol.blocks:
        if block.kind == "still" and block.reference and not block.practice:
            condition |= Q(block=block.key) & ~Q(arm=block.reference)
    return phase.stimuli.filter(condition, metrics=None)


def measure_pending_stills(phase_id: str, report_progress: Callable[[int, int], None]) -> None:
    """Compute the metrics of each unmeasured still of a phase, against its block's reference."""
    from inference.metrics.similarity import ImagePair

    if (phase := Phase.objects.filter(pk=phase_id).first()) is None:
        return
    stills = list(get_unmeasured_stills(phase).select_related("stimulus"))
    for done_count, still in enumerate(stills, start=1):
        reference = phase.stimuli.get(
            block=still.block,
            case=still.case_id,
            arm=phase.protocol.get_block(still.block).reference,
        )
        try:
            pair = ImagePair.from_stills(
                *(load_still(image.stimulus) / 255 for image in (still, reference))
            )
            metric_values = compute_metrics(pair, MetricScope.STILL, Modality.RENDER)
            values = {metric.key_with_unit: value for metric, value in metric_values.items()}
        except InputError:
            values = {}
        StillMetrics.objects.get_or_create(
            stimulus=still, defaults={"values": values, "version": VERSION}
        )
        report_progress(done_count, len(stills))
