"""Summarises the flow of answers, the cohort and the readers, without reference to arms."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from uuid import UUID

import pandas as pd

from studies.datasets.demographics import Demographics, combine_demographics
from studies.datasets.models import Subject
from studies.design.models import Phase
from studies.results.answers import (
    CANNOT_ASSESS,
    EXCLUDED_READER,
    LEFT_BLANK,
    NOT_READ,
    PRACTICE,
    WITHDRAWN,
    QuestionAnswers,
)
from studies.results.exclusions import get_exclusion_decisions, list_excluded_readers
from studies.results.inputs import ResultInputs
from studies.statistics.base import ResultModel


class StudyFlow(ResultModel):
    """Counts of readers, cases and answers. The last eight fields sum to `answers_scheduled`."""

    readers_invited: int
    readers_started: int
    readers_finished: int
    readers_excluded: int
    cases_drawn: int
    cases_withdrawn: int
    screens_corrected: int
    answers_scheduled: int
    by_excluded_readers: int
    practice: int
    on_withdrawn_cases: int
    hidden_repeats: int
    not_read: int
    cannot_assess: int
    left_blank: int
    analysed: int


class ReaderSummary(ResultModel):
    reader: str
    specialty: str
    years_experience: int | None
    passed_display_check: bool | None
    link_revoked: bool
    """Revoking a link does not exclude the reader's answers."""
    excluded: bool
    screens_read: int
    screens_scheduled: int


class ExclusionDecision(ResultModel):
    """A reader was excluded from the analysis, or reinstated. Their last decision holds."""

    reader: str
    excluded: bool
    reason: str
    after_unblinding: bool
    decided_at: datetime


class WithdrawnCase(ResultModel):
    case: str
    reason: str
    withdrawn_at: datetime


class CohortCharacteristic(ResultModel):
    name: str
    n: int
    mean: float | None = None
    sd: float | None = None
    lowest: float | None = None
    highest: float | None = None


class StudyCohort(ResultModel):
    n_subjects: int
    n_cases: int
    sexes: dict[str, int]
    facts: list[CohortCharacteristic]


def get_drawn_case_ids(phase: Phase) -> set[UUID]:
    """Return the ids of the cases in the blocks of `phase` that are not practice blocks."""
    blocks = [block.key for block in phase.protocol.blocks if not block.practice]
    return set(phase.stimuli.filter(block__in=blocks).values_list("case", flat=True))


def _get_counted_screens(all_answers: Sequence[QuestionAnswers]) -> pd.DataFrame:
    """Return one row per screen, except for practice and withdrawn cases.

    Every question of a block has rows for all its screens, so one question per block suffices.
    """
    blocks = {answers.block.key: answers.rows for answers in all_answers}.values()
    rows = pd.concat(
        [block_rows[["screen", "reader", "revision", "excluded"]] for block_rows in blocks]
    )
    return rows[rows["excluded"].isin(["", EXCLUDED_READER])].drop_duplicates("screen")


def summarise_readers(
    phase: Phase, inputs: ResultInputs, all_answers: Sequence[QuestionAnswers]
) -> list[ReaderSummary]:
    """Return the background, status and progress of each reader of `phase`."""
    counts = (
        _get_counted_screens(all_answers)
        .groupby("reader", observed=False)["revision"]
        .agg(["count", "size"])
    )
    screen_counts = dict(zip(counts.index, counts.to_numpy().tolist(), strict=True))
    excluded = set(list_excluded_readers(inputs.exclusion_ids))
    return [
        ReaderSummary(
            reader=reader.label,
            specialty=reader.specialty,
            years_experience=reader.years_experience,
            passed_display_check=(reader.display_check or {}).get("passed"),
            link_revoked=reader.revoked_at is not None,
            excluded=reader.label in excluded,
            screens_read=screen_counts.get(reader.label, (0, 0))[0],
            screens_scheduled=screen_counts.get(reader.label, (0, 0))[1],
        )
        for reader in phase.readers.all()
    ]


def list_withdrawals(phase: Phase, inputs: ResultInputs) -> list[WithdrawnCase]:
    """Return the withdrawals that `inputs` include."""
    withdrawals = phase.study.withdrawals.filter(case__in=inputs.withdrawn_case_ids)
    return [
        WithdrawnCase(
            case=withdrawal.case.label, reason=withdrawal.reason, withdrawn_at=withdrawal.created_at
        )
        for withdrawal in withdrawals.select_related("case")
    ]


def list_exclusion_decisions(inputs: ResultInputs) -> list[ExclusionDecision]:
    """Return the exclusion decisions that `inputs` include."""
    return [
        ExclusionDecision(
            reader=decision.reader.label,
            excluded=decision.excluded,
            reason=decision.reason,
            after_unblinding=decision.after_unblinding,
            decided_at=decision.created_at,
        )
        for decision in get_exclusion_decisions(inputs.exclusion_ids)
    ]


def compute_flow(
    phase: Phase,
    inputs: ResultInputs,
    all_answers: Sequence[QuestionAnswers],
    readers: Sequence[ReaderSummary],
) -> StudyFlow:
    """Return the counts of readers and cases, and of the scheduled answers by outcome."""
    answer_counts: Counter[str] = Counter()
    for item in all_answers:
        groups = item.rows.groupby(["excluded", "repeat", "missing"], observed=True).size()
        for (excluded, repeat, missing), n in groups.items():
            answer_counts[excluded or ("repeat" if repeat else missing)] += n
    case_ids = get_drawn_case_ids(phase)
    return StudyFlow(
        readers_invited=len(readers),
        readers_started=sum(item.screens_read > 0 for item in readers),
        readers_finished=sum(0 < item.screens_read == item.screens_scheduled for item in readers),
        readers_excluded=sum(item.excluded for item in readers),
        cases_drawn=len(case_ids),
        cases_withdrawn=len(case_ids.intersection(inputs.withdrawn_case_ids)),
        screens_corrected=int((_get_counted_screens(all_answers)["revision"] > 1).sum()),
        answers_scheduled=answer_counts.total(),
        by_excluded_readers=answer_counts[EXCLUDED_READER],
        practice=answer_counts[PRACTICE],
        on_withdrawn_cases=answer_counts[WITHDRAWN],
        hidden_repeats=answer_counts["repeat"],
        not_read=answer_counts[NOT_READ],
        cannot_assess=answer_counts[CANNOT_ASSESS],
        left_blank=answer_counts[LEFT_BLANK],
        analysed=answer_counts[""],
    )


def summarise_cohort(phase: Phase, inputs: ResultInputs) -> StudyCohort:
    """Return the demographics, counting each subject once, and the dose of each case."""
    case_ids = get_drawn_case_ids(phase).difference(inputs.withdrawn_case_ids)
    cases = sorted(
        (inputs.cases[key] for key in case_ids), key=lambda case: (case.label, case.subject_id)
    )
    demographics_by_subject = defaultdict(list)
    for case in cases:
        demographics = Demographics(case.sex, case.age_years, case.weight_kg, case.height_m)
        demographics_by_subject[case.subject_id].append(demographics)
    subjects = [combine_demographics(rows) for rows in demographics_by_subject.values()]
    columns = ["age_years", "weight_kg", "height_m"]
    demographics_frame = pd.DataFrame(
        [subject._asdict() for subject in subjects], columns=columns, dtype=float
    )
    doses = pd.Series([case.dose_bq for case in cases], dtype=float)
    height = demographics_frame["height_m"].where(demographics_frame["height_m"] > 0)
    characteristics = {
        "Age (years)": demographics_frame["age_years"],
        "Weight (kg)": demographics_frame["weight_kg"],
        "Height (m)": height,
        "BMI (kg/m²)": demographics_frame["weight_kg"] / height**2,
        "Injected dose (MBq)": doses / 1e6,
    }
    sexes = Counter(subject.sex for subject in subjects)
    names = dict(Subject.Sex.choices) | {"": "Not recorded"}
    return StudyCohort(
        n_subjects=len(demographics_frame),
        n_cases=len(doses),
        sexes={str(name): sexes[code] for code, name in names.items() if sexes[code]},
        facts=[
            _summarise_characteristic(name, values.dropna())
            for name, values in characteristics.items()
        ],
    )


def _summarise_characteristic(name: str, values: pd.Series) -> CohortCharacteristic:
    if values.empty:
        return CohortCharacteristic(name=name, n=0)
    return CohortCharacteristic(
        name=name,
        n=len(values),
        mean=values.mean(),
        sd=values.std() if len(values) > 1 else None,
        lowest=values.min(),
        highest=values.max(),
    )
