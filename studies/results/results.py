"""Computes the results of a phase from its stored answers and measurements."""

from datetime import datetime
from uuid import UUID

from pandas import DataFrame

from studies.core.audit import log_audit_event
from studies.core.models import User
from studies.datasets.store import VERSION
from studies.design.models import Phase
from studies.results import population
from studies.results.answers import load_answers
from studies.results.block_measurements import (
    BlockMeasurements,
    analyse_block_measurements,
    has_pending_measurements,
)
from studies.results.measurement_jobs import ensure_study_measured
from studies.results.phases import is_unblinded
from studies.results.questions import QuestionResult, analyse_question
from studies.results.truth import get_truth_table
from studies.results.versions import get_version_number, get_versions, load_inputs
from studies.statistics.base import ResultModel


class ArmModelSummary(ResultModel):
    """The model that produced an arm."""

    arm: str
    model: str
    sha256: str
    engine: str
    precision: str
    trained_on_simulation: bool


class VersionSummary(ResultModel):
    """Version 1 was frozen when reading ended; each later one is an amendment."""

    number: int
    created_at: datetime
    reason: str
    changes: list[str]
    after_unblinding: bool


class StudyResults(ResultModel):
    """The results of a phase. `models`, `questions` and `measurements` are empty while blinded."""

    readroom_version: str
    study: str
    phase: str
    protocol_sha256: str
    unblinded: bool
    simulated_readers: bool
    simulated_images: bool
    inserted_lesions: bool
    flow: population.StudyFlow
    cohort: population.StudyCohort
    readers: list[population.ReaderSummary]
    exclusions: list[population.ExclusionDecision]
    withdrawals: list[population.WithdrawnCase]
    truth_uploaded_at: datetime | None
    """Null if no truth table is used."""
    version: int | None
    """The number of the version that this is; null until reading has ended."""
    versions: list[VersionSummary]
    models: list[ArmModelSummary] = []
    questions: list[QuestionResult] = []
    """The primary endpoint comes first. Practice blocks are left out."""
    measurements: list[BlockMeasurements] = []
    measuring_jobs: list[UUID] = []
    """Until these are done, `measurements` is empty, so that no partial result is shown."""

    @property
    def is_superseded(self) -> bool:
        return self.version is not None and self.version < len(self.versions)


def compute_results(
    phase: Phase, user: User | None = None, version: int | None = None
) -> StudyResults:
    """Return the results of `version`, by default the latest.

    Jobs for missing measurements are started on behalf of `user`.
    """
    version = get_version_number(phase, version)
    inputs = load_inputs(phase, version)
    all_answers, truth_table = load_answers(phase, inputs), get_truth_table(inputs)
    readers = population.summarise_readers(phase, inputs, all_answers)
    results = StudyResults(
        readroom_version=VERSION,
        study=phase.study.name,
        phase=phase.kind,
        protocol_sha256=phase.sha256,
        unblinded=is_unblinded(phase),
        simulated_readers=phase.readers.filter(simulated=True).exists(),
        simulated_images=phase.stimuli.filter(case__dataset__simulated=True).exists(),
        inserted_lesions=phase.stimuli.filter(
            case__stimuli__provenance__has_key="lesions"
        ).exists(),
        flow=population.compute_flow(phase, inputs, all_answers, readers),
        cohort=population.summarise_cohort(phase, inputs),
        readers=readers,
        exclusions=population.list_exclusion_decisions(inputs),
        withdrawals=population.list_withdrawals(phase, inputs),
        truth_uploaded_at=truth_table.created_at if truth_table else None,
        version=version,
        versions=list_version_summaries(phase),
    )
    if results.unblinded:
        jobs = ensure_study_measured(phase, user)
        results.models = _list_arm_models(phase)
        metrics: dict[str, DataFrame] = {}
        if has_pending_measurements(phase, inputs):
            results.measuring_jobs = [job.pk for job in jobs]
        else:
            results.measurements, metrics = analyse_block_measurements(phase, inputs)
        questions = [
            analyse_question(phase, answers, metrics.get(answers.block.key))
            for answers in all_answers
            if not answers.block.practice
        ]
        results.questions = sorted(questions, key=lambda question: not question.primary)
    return results


def list_version_summaries(phase: Phase) -> list[VersionSummary]:
    """Return the versions of the results of `phase`, oldest first."""
    rows = get_versions(phase).values(*VersionSummary.model_fields)
    return [VersionSummary(**row) for row in rows]


def _list_arm_models(phase: Phase) -> list[ArmModelSummary]:
    model_stimuli = phase.stimuli.filter(stimulus__provenance__has_key="model_sha256")
    rows = {
        (
            arm,
            *(
                str(provenance.get(key, ""))
                for key in ("model", "model_sha256", "engine", "precision")
            ),
            bool(provenance.get("trained_on_simulation")),
        )
        for arm, provenance in model_stimuli.values_list("arm", "stimulus__provenance")
    }
    return [
        ArmModelSummary(**dict(zip(ArmModelSummary.model_fields, row, strict=True)))
        for row in sorted(rows)
    ]


def view_results(phase: Phase, user: User, version: int | None = None) -> StudyResults:
    """Return the results for `user`, and log the access if they are unblinded."""
    results = compute_results(phase, user, version)
    if results.unblinded:
        log_audit_event(
            user, "viewed results", phase.study, phase=phase.kind, version=results.version
        )
    return results
