"""A dataset's stored measurements as tidy rows, and their analysis."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any
from uuid import UUID

from django.db.models import Q, QuerySet

from inference.metrics import names
from studies.datasets.arms import get_baseline_arm, get_reference_arm
from studies.datasets.demographics import get_cohort_demographics
from studies.datasets.liver_rows import average_liver_rows
from studies.datasets.models import Case, Dataset
from studies.experiments.measurements import get_pet_volumes
from studies.experiments.models import Measurement
from studies.tables.labels import fold
from studies.tables.numbers import MISSING

if TYPE_CHECKING:
    import pandas as pd

    from studies.reports.pet.metric_analyses import MetricAnalyses

COLUMNS = ["case_id", *names.COLUMNS]


def get_current_measurements(dataset: Dataset) -> QuerySet[Measurement]:
    """Return the measurements in regions and against the current reference arm, in row order."""
    volumes = get_pet_volumes(dataset)
    references = volumes.filter(arm=get_reference_arm(dataset))
    rows = Measurement.objects.filter(Q(reference=None) | Q(reference__in=references))
    return rows.filter(stimulus__in=volumes).order_by(
        "stimulus__arm__created_at", "stimulus__case__label", "region__created_at"
    )


def get_subject_names(cases: QuerySet[Case]) -> dict[UUID, str]:
    """Return a unique name of each case's subject, by case id.

    A label gets a numeric suffix if a table reader would merge it with another subject's label, or
    parse it as a missing value such as “NA”.
    """
    names_by_case, subjects_by_label = {}, defaultdict[str, dict[UUID, int]](dict)
    for case, subject, label in cases.values_list("pk", "subject", "subject__label"):
        duplicates = subjects_by_label[fold(label)]
        duplicate_index = duplicates.setdefault(subject, len(duplicates))
        names_by_case[case] = (
            f"{label}#{duplicate_index}"
            if duplicate_index or label.casefold() in MISSING
            else label
        )
    return names_by_case


def iter_measurement_rows(dataset: Dataset) -> Iterator[tuple[Any, ...]]:
    """Yield one row of `COLUMNS` per value. `lesion` is the region's name, or "Body"."""
    rows = list(
        get_current_measurements(dataset).values_list(
            "stimulus__case",
            "stimulus__case__label",
            "stimulus__arm__name",
            "region__name",
            "values",
        )
    )
    subjects = get_subject_names(dataset.cases.all())
    yield from average_liver_rows(
        (case, subjects.get(case, label), label, arm, region or names.BODY, *pair)
        for case, label, arm, region, values in rows
        for pair in sorted(values.items())
    )


def build_measurement_frame(dataset: Dataset) -> "pd.DataFrame":
    """Return the rows of `iter_measurement_rows` as a data frame."""
    import pandas as pd

    return pd.DataFrame(iter_measurement_rows(dataset), columns=COLUMNS)


def analyse_dataset(
    dataset: Dataset, *, against: str | None = None, margin: float = 1.05
) -> "MetricAnalyses":
    """Return each metric's analysis against the arm `against`, by default the baseline arm."""
    from studies.reports.pet.cohort import DatasetCohort, SubjectCharacteristics
    from studies.reports.pet.metric_analyses import analyse_metrics

    frame, reference = build_measurement_frame(dataset), get_reference_arm(dataset)
    if against is None and (baseline := get_baseline_arm(dataset)):
        against = baseline.name
    analyses = analyse_metrics(frame, reference.name if reference else "", against, margin)
    cases = Case.objects.filter(pk__in=get_pet_volumes(dataset).values("case"))
    analyses.subjects = DatasetCohort.from_subjects(
        [SubjectCharacteristics(*row) for row in get_cohort_demographics(cases)]
    )
    return analyses


def list_arms_trained_on_simulation(dataset: Dataset) -> list[str]:
    """Return the names of the arms whose denoiser was trained on simulated scans."""
    arms = dataset.arms.filter(provenance__trained_on_simulation=True)
    return list(arms.values_list("name", flat=True))
