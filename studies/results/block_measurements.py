"""The stored measurements of the images that a study showed."""

from collections.abc import Iterator, Sequence

import pandas as pd

from inference.metrics.names import BODY, COLUMNS
from inference.metrics.registry import METRICS
from studies.datasets.liver_rows import average_liver_rows
from studies.design.models import Phase
from studies.design.protocol import Block
from studies.reports.document import Section
from studies.reports.measurements import build_metrics_section
from studies.reports.pet.metric_analyses import MetricAnalyses, analyse_metrics
from studies.results.answers import load_frozen_stimuli
from studies.results.baseline import BASELINE_COLUMNS, get_baseline_columns
from studies.results.frozen_measurements import get_pending_measurements
from studies.results.inputs import ResultInputs
from studies.results.measurement_jobs import get_unmeasured_stills
from studies.results.models import StillMetrics
from studies.statistics.base import AnalysisOptions
from studies.statistics.measurements import analyse_measurements


class BlockMeasurements(MetricAnalyses):
    block: str
    kind: str


def analyse_block_measurements(
    phase: Phase, inputs: ResultInputs
) -> tuple[list[BlockMeasurements], dict[str, pd.DataFrame]]:
    """Return the distinct analyses, and by block key the rows to correlate with its ratings."""
    results: list[BlockMeasurements] = []
    quality_keys = [metric.key for metric in METRICS if metric.rates_image_quality]
    tracked_rows = {}
    for block, rows, reference_arm in _iter_block_frames(phase, inputs):
        if block.kind == "volume":
            analyses = analyse_metrics(rows, reference_arm, block.arms[0], phase.protocol.margin)
            tracked_rows[block.key] = rows[rows["measure"].isin(quality_keys)]
        else:
            analyses = _analyse_stills(rows, reference_arm, block.arms[0])
            tracked_rows[block.key] = rows
        earlier = [(result.similarity, result.uptake) for result in results]
        if (analyses.similarity, analyses.uptake) not in earlier:
            results.append(BlockMeasurements(block=block.name, kind=block.kind, **dict(analyses)))
    return results, tracked_rows


def _analyse_stills(rows: pd.DataFrame, reference_arm: str, baseline_arm: str) -> MetricAnalyses:
    options = AnalysisOptions(reference=baseline_arm)
    similarity = [
        analyse_measurements(metric_rows, options, str(key), ratios=False)
        for key, metric_rows in rows.groupby("measure", sort=False)
    ]
    return MetricAnalyses(reference_arm=reference_arm, similarity=similarity, uptake=[])


def build_measurement_sections(results: Sequence[BlockMeasurements]) -> Iterator[Section]:
    """Yield the sections of `results`. With several blocks, each title names its block."""
    for result in results:
        if result.kind == "volume":
            sections = result.build_sections()
        else:
            title = f"Similarity to {result.reference_arm}"
            sections = [build_metrics_section(title, result.similarity)]
        for section in sections:
            if len(results) > 1:
                section.title = f"{result.block}: {section.title}"
            yield section


def build_measurements_table(phase: Phase, inputs: ResultInputs) -> pd.DataFrame:
    """Return the rows of `measurements.csv`."""
    frames = [
        rows.assign(block=block.key, **get_baseline_columns(phase, block.shown_arms))
        for block, rows, _ in _iter_block_frames(phase, inputs)
    ]
    columns = ["block", *COLUMNS, *BASELINE_COLUMNS]
    return pd.concat([pd.DataFrame(), *frames]).reindex(columns=columns)


def has_pending_measurements(phase: Phase, inputs: ResultInputs) -> bool:
    """Return whether any measurement that `inputs` need has yet to be computed."""
    pending_keys = set(get_pending_measurements(phase).values_list("stimulus", "source_id"))
    return get_unmeasured_stills(phase).exists() or any(
        (key.stimulus_id, key.source_id) in pending_keys for key in inputs.measurements
    )


def _iter_block_frames(
    phase: Phase, inputs: ResultInputs
) -> Iterator[tuple[Block, pd.DataFrame, str]]:
    """Yield each block, its measurements without withdrawn cases, and its reference arm."""
    withdrawn = inputs.withdrawn_case_ids
    blocks = [
        block
        for block in phase.protocol.blocks
        if not block.practice and (block.kind == "volume" or block.reference)
    ]
    stimuli = load_frozen_stimuli(phase, inputs) if blocks else pd.DataFrame()
    for block in blocks:
        block_stimuli = stimuli[
            (stimuli["block"] == block.key) & ~stimuli["case_id"].isin(withdrawn)
        ]
        if block.kind == "volume":
            rows = _load_volume_rows(phase, inputs, block_stimuli)
            reference = inputs.reference_arms[block.key]
        else:
            rows, reference = _load_still_rows(phase, block, block_stimuli), block.reference or ""
        if len(rows):
            order = rows["arm"].map(block.shown_arms.index)
            yield (
                block,
                rows.assign(order=order).sort_values(["order", "case"], kind="stable")[COLUMNS],
                reference,
            )


def _load_volume_rows(
    phase: Phase, inputs: ResultInputs, block_stimuli: pd.DataFrame
) -> pd.DataFrame:
    """Return the rows of `block_stimuli`: the body first, then each region in order."""
    frozen = phase.frozen_measurements.values_list("stimulus", "source_id", "values")
    values_by_key = {
        (key, source_id): values for key, source_id, values in frozen if values is not None
    }
    regions = {region.id: (index, region.name) for index, region in enumerate(inputs.regions)}
    indexed_rows = sorted(
        (*regions.get(source_id, (-1, BODY)), stimulus_id, measure, value)
        for _, stimulus_id, source_id in inputs.measurements
        for measure, value in values_by_key[stimulus_id, source_id].items()
    )
    rows = [(key, name, measure, value) for _, name, key, measure, value in indexed_rows]
    frame = pd.DataFrame(
        average_liver_rows(rows) if inputs.averages_livers else rows,
        columns=["stimulus_id", "lesion", "measure", "value"],
    )
    return frame.merge(block_stimuli, on="stimulus_id")


def _load_still_rows(phase: Phase, block: Block, block_stimuli: pd.DataFrame) -> pd.DataFrame:
    stored = StillMetrics.objects.filter(stimulus__phase=phase, stimulus__block=block.key)
    rows = [
        (case_id, arm, "", name, values[name])
        for case_id, arm, values in stored.values_list("stimulus__case", "stimulus__arm", "values")
        for name in sorted(values)
    ]
    frame = pd.DataFrame(rows, columns=["case_id", "arm", "lesion", "measure", "value"])
    return frame.astype({"value": float}).merge(block_stimuli, on=["case_id", "arm"])
