"""Plans the sample size from a pilot of the project, an uploaded table or assumed variances."""

from collections.abc import Sequence
from operator import itemgetter
from typing import TYPE_CHECKING

from inference.errors import InputError
from studies.design.library import QUALITY
from studies.design.models import Phase, Study
from studies.design.question_types.base import Question
from studies.results.phases import is_unblinded

if TYPE_CHECKING:
    from studies.analysis.services import AnswerAnalysis
    from studies.statistics.planning import PlanningSource, SampleSizePlan

TYPICAL = "typical"
ASSUMED_LABEL = "No pilot: assumed variances for a 5-point scale"
MAX_UPLOADED_COMPARISONS = 1000


def list_pilots(study: Study) -> dict[str, str]:
    """Return the label of each question that can serve as the pilot of `study`, by its key.

    Questions of the primary question's type come first; among them, those of `study` itself.
    """
    protocol = study.protocol
    primary_question = next(
        (question for _, question in protocol.iter_questions() if question.key == protocol.primary),
        QUALITY,
    )
    category = _get_question_category(primary_question)
    phases = Phase.objects.filter(study__project=study.project_id).exclude(kind=Phase.Kind.PREVIEW)
    pilots = []
    for phase in filter(is_unblinded, phases.select_related("study").order_by("-created_at")):
        for block, question in phase.protocol.iter_questions():
            if question.compares_arms and not block.practice:
                rank = (
                    _get_question_category(question) != category,
                    phase.study != study,
                    question.key != primary_question.key,
                )
                label = f"{phase}, {phase.created_at:%Y-%m-%d}: {question.text}"
                pilots.append((rank, f"{phase.pk}/{question.key}", label))
    assumed_rank = (category != _get_question_category(QUALITY), True, True)
    pilots.append((assumed_rank, TYPICAL, ASSUMED_LABEL))
    return {key: label for _, key, label in sorted(pilots, key=itemgetter(0))}


def _get_question_category(question: Question) -> tuple[str, bool]:
    return question.kind, question.needs_truth


def plan_study(
    study: Study, pilot: str, effect: float | None = None, power: float = 0.8
) -> "SampleSizePlan":
    """Return the sample-size plan from `pilot`, which is a key of `list_pilots`."""
    return plan_from_source(load_source(study, pilot), effect, power)


def plan_from_source(
    source: "PlanningSource", effect: float | None, power: float
) -> "SampleSizePlan":
    """Return the plan for detecting `effect`, by default that of `source`, with `power`."""
    from studies.statistics.planning import plan_sample_size

    return plan_sample_size(source.pilot, effect or source.default_effect, power)


def load_source(study: Study, key: str) -> "PlanningSource":
    """Return the variances for `key` of `list_pilots`: assumed, or its first comparison's."""
    from studies.analysis.services import DEFAULT_EFFECTS
    from studies.results.answers import load_answers
    from studies.results.questions import analyse_question
    from studies.statistics.planning import Pilot, PlanningSource
    from studies.statistics.simulation import ASSUMED_VARIANCES

    if key == TYPICAL:
        note = "These variances are assumed. Run a pilot before you rely on these numbers."
        pilot = Pilot(variances=ASSUMED_VARIANCES, notes=[note])
        return PlanningSource(
            label=ASSUMED_LABEL, default_effect=DEFAULT_EFFECTS["scores"], pilot=pilot
        )
    if key not in list_pilots(study):
        raise InputError("That is not one of this project's finished pilots or unblinded studies.")
    phase_id, _, question_key = key.partition("/")
    phase = Phase.objects.get(pk=phase_id)
    answers = next(
        candidate for candidate in load_answers(phase) if candidate.question.key == question_key
    )
    analysis = analyse_question(phase, answers).analysis
    return _list_sources(str(phase), [analysis] if analysis else [])[0]


def read_uploaded_pilots(study: Study, file_name: str, content: bytes) -> "list[PlanningSource]":
    """Return a source for each comparison in a table, those of the primary question first."""
    from studies.analysis.services import analyse_table
    from studies.statistics.base import AnalysisOptions

    analyses = analyse_table(content, AnalysisOptions()).analyses
    parts = [part for part in analyses if part.kind != "measurements"]
    parts.sort(key=lambda part: part.question.rpartition(": ")[2] != study.protocol.primary)
    sources = _list_sources(file_name, parts)
    if len(sources) > MAX_UPLOADED_COMPARISONS:
        raise InputError(
            f"The table has {len(sources):,} comparisons; "
            f"a pilot may have at most {MAX_UPLOADED_COMPARISONS:,}."
        )
    return sources


def _list_sources(origin: str, parts: "Sequence[AnswerAnalysis]") -> "list[PlanningSource]":
    """Return a source for each comparison in `parts` that has variances, or raise `InputError`."""
    from studies.analysis.services import DEFAULT_EFFECTS, get_claims_by_pair
    from studies.statistics.base import UndefinedStatisticError
    from studies.statistics.planning import Pilot, PlanningSource

    sources, failure = [], "That pilot has no answers that compare two arms."
    for part in parts:
        for (arm, reference), claim in get_claims_by_pair(part).items():
            try:
                pilot = Pilot.from_claim(claim)
            except UndefinedStatisticError as reason:
                failure = f"No plan can be made: {reason}."
                continue
            name = ", ".join(filter(None, [origin, part.question]))
            label, effect = f"{name}: {arm} against {reference}", DEFAULT_EFFECTS[part.kind]
            sources.append(PlanningSource(label=label, default_effect=effect, pilot=pilot))
    if not sources:
        raise InputError(failure)
    return sources
