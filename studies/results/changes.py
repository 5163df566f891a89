"""Describes how two sets of result inputs differ."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain
from uuid import UUID

from studies.datasets.models import Case, Region
from studies.results.inputs import ResultInputs
from studies.results.models import Exclusion, TruthTable

CASE_FIELD_LABELS = {
    "label": "label",
    "subject_name": "subject",
    "sex": "sex",
    "age_years": "age (years)",
    "weight_kg": "weight (kg)",
    "height_m": "height (m)",
    "dose_bq": "injected dose (Bq)",
}


def describe_changes(before: ResultInputs, after: ResultInputs) -> list[str]:
    """Return one sentence for each change from `before` to `after`."""
    describers = (
        _describe_regions,
        _describe_truth,
        _describe_references,
        _describe_measurements,
        _describe_liver_averaging,
        _describe_cases,
        _describe_population,
    )
    return list(
        dict.fromkeys(chain.from_iterable(describe(before, after) for describe in describers))
    )


def _describe_regions(before: ResultInputs, after: ResultInputs) -> Iterator[str]:
    for inputs, other, verb in ((before, after, "removed"), (after, before, "added")):
        other_ids = {region.id for region in other.regions}
        for region in inputs.regions:
            if region.id not in other_ids:
                label = inputs.cases[region.case_id].label
                yield f"{label}: the {region.kind} region “{region.name}” was {verb}."


def _describe_truth(before: ResultInputs, after: ResultInputs) -> Iterator[str]:
    if before.truth_table_id == after.truth_table_id:
        return
    if before.truth_table_id is None:
        yield "A truth table replaced the lesion regions as the truth."
    elif after.truth_table_id is None:
        yield "The lesion regions replaced the truth table as the truth."
    else:
        old_rows, new_rows = (_load_truth_rows(inputs.truth_table_id) for inputs in (before, after))
        labels = sorted({label for label, _ in old_rows ^ new_rows})
        yield f"The truth table was replaced. Cases that differ: {', '.join(labels) or 'none'}."


def _load_truth_rows(table_id: UUID | None) -> set[tuple[str, str]]:
    table = TruthTable.objects.get(pk=str(table_id))
    return {(row["case"], repr(sorted(row.items()))) for row in table.rows}


def _describe_references(before: ResultInputs, after: ResultInputs) -> Iterator[str]:
    for block_key, old_arm in before.reference_arms.items():
        if (new_arm := after.reference_arms[block_key]) != old_arm:
            yield f"The reference arm {_describe_change(old_arm, new_arm)}."


def _describe_measurements(before: ResultInputs, after: ResultInputs) -> Iterator[str]:
    """Yield the changes that no changed region or reference arm accounts for."""
    old_region_ids, new_region_ids = (
        {region.id for region in version.regions} for version in (before, after)
    )
    common_region_ids, region_ids = old_region_ids & new_region_ids, old_region_ids | new_region_ids
    has_same_references = before.reference_arms == after.reference_arms
    for inputs, other, verb in ((before, after, "removed"), (after, before, "added")):
        case_ids = {
            key.case_id
            for key in set(inputs.measurements) - set(other.measurements)
            if key.source_id in common_region_ids
            or (has_same_references and key.source_id not in region_ids)
        }
        for label in sorted(inputs.cases[case_id].label for case_id in case_ids):
            yield (
                f"{label}: measurements were {verb}, because its SUV was corrected or its "
                "reference image changed."
            )


def _describe_liver_averaging(before: ResultInputs, after: ResultInputs) -> Iterator[str]:
    if after.averages_livers and not before.averages_livers:
        counts = Counter(
            region.case_id for region in after.regions if region.kind == Region.Kind.LIVER
        )
        for label in sorted(after.cases[key].label for key, count in counts.items() if count > 1):
            yield f"{label}: its liver regions are averaged, so that it counts once."


def _describe_cases(before: ResultInputs, after: ResultInputs) -> Iterator[str]:
    for case_id, old_case in before.cases.items():
        for field, label in CASE_FIELD_LABELS.items():
            old, new = getattr(old_case, field), getattr(after.cases[case_id], field)
            if old != new:
                yield f"{old_case.label}: {label} {_describe_change(old, new)}."


def _describe_population(before: ResultInputs, after: ResultInputs) -> Iterator[str]:
    case_ids = set(after.withdrawn_case_ids) - set(before.withdrawn_case_ids)
    for case in Case.objects.filter(pk__in=case_ids & after.cases.keys()):
        yield f"{case.label} was withdrawn."
    exclusion_ids = set(after.exclusion_ids) - set(before.exclusion_ids)
    for exclusion in Exclusion.objects.filter(pk__in=exclusion_ids).select_related("reader"):
        yield f"{exclusion.reader} was {'excluded' if exclusion.excluded else 'reinstated'}."


def _describe_change(old: str | float | None, new: str | float | None) -> str:
    return f"changed from {_format_value(old)} to {_format_value(new)}"


def _format_value(value: str | float | None) -> str:
    if value in (None, ""):
        return "none"
    return f"“{value}”" if isinstance(value, str) else f"{value:.10g}"
