"""The sex, age, weight and height of a patient at the time of each scan."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import QuerySet

from inference.volumes.suv.facts import PetFacts
from studies.datasets.models import Case, Stimulus, Subject


class Demographics(NamedTuple):
    sex: str
    age_years: float | None
    weight_kg: float | None
    height_m: float | None


def get_demographics(case: Case) -> Demographics:
    """Return the values of `case`, as `get_demographics_by_case` defines them."""
    return get_demographics_by_case(Case.objects.filter(pk=case.pk))[case.pk]


def get_demographics_by_case(cases: QuerySet[Case]) -> dict[UUID, Demographics]:
    """Return the values of each case, by its id.

    A case with DICOM PET has the weight and height used for its SUV, never those of another
    scan. Any other case has its subject's values. The case's correction overrides both.
    """
    sources = Stimulus.objects.filter(case__in=cases.values("pk"), pet__isnull=False)
    # The earliest arm comes last, and so is the one that the dictionary keeps.
    pet_by_case = dict(sources.order_by("-arm__created_at").values_list("case", "pet"))
    subject_fields = [f"subject__{name}" for name in Demographics._fields]
    return {
        pk: _merge_sources(Demographics(*subject_values), pet_by_case.get(pk), correction)
        for pk, correction, *subject_values in cases.values_list(
            "pk", "correction", *subject_fields
        )
    }


def get_cohort_demographics(cases: QuerySet[Case]) -> list[Demographics]:
    """Return one row for each subject of `cases`, combined over those of its cases."""
    by_case, by_subject = get_demographics_by_case(cases), defaultdict(list)
    for pk, subject_id in cases.values_list("pk", "subject"):
        by_subject[subject_id].append(by_case[pk])
    return [combine_demographics(rows) for rows in by_subject.values()]


def combine_demographics(rows: Iterable[Demographics]) -> Demographics:
    """Return the means of one subject's known values. The sex is empty where `rows` disagree."""
    sexes, *columns = zip(*rows, strict=True)
    known_sexes = set(sexes) - {""}
    known_columns = ([value for value in column if value is not None] for column in columns)
    means = [fmean(values) if values else None for values in known_columns]
    return Demographics(known_sexes.pop() if len(known_sexes) == 1 else "", *means)


def _merge_sources(
    subject: Demographics, pet: dict[str, Any] | None, correction: dict[str, Any]
) -> Demographics:
    recorded = subject
    if pet:
        facts = PetFacts(**pet.get("facts", {}))
        recorded = Demographics(
            facts.sex if facts.sex in Subject.Sex.values else subject.sex,
            pet.get("age_years") or subject.age_years,
            facts.weight_kg,
            facts.height_m,
        )
    return recorded._replace(
        **{name: correction[name] for name in Demographics._fields if name in correction}
    )
