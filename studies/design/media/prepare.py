"""Turns a phase's frozen stimuli into payloads, in the order in which readers will need them."""

from collections.abc import Callable
from uuid import UUID

from django.db.models import Min

from inference.errors import InputError
from studies.core.jobs.start import Queue, start_job
from studies.core.models import Job, User
from studies.datasets.models import Stimulus
from studies.design.media.bundles import delete_unused_bundles, get_or_create_bundle
from studies.design.media.models import Prepared
from studies.design.models import Phase, Presentation

MAX_SHORT_STIMULI = 200
MAX_ERRORS_LISTED = 5


def start_media_preparation(phase: Phase, user: User | None) -> Job:
    """Start the job that packs the stimuli of `phase`. Readers can begin while it runs."""
    is_long = (
        phase.stimuli.filter(stimulus__kind=Stimulus.Kind.VIDEO).exists()
        or phase.stimuli.count() > MAX_SHORT_STIMULI
    )
    return start_job(
        "design.prepare_media",
        queue=Queue.COMPUTE if is_long else None,
        project=phase.study.project,
        user=user,
        title=f"Prepare the images of {phase}"[:200],
        arguments={"phase_id": str(phase.pk)},
        link=phase.study.get_absolute_url(),
    )


def delete_prepared_media(phase: Phase) -> None:
    """Release the payloads of `phase`, and delete the bundles that are no longer needed."""
    Prepared.objects.filter(frozen__phase=phase).delete()
    delete_unused_bundles(phase.stimuli.values_list("case", flat=True))


def prepare_phase(phase_id: str, report_progress: Callable[[int, int], None]) -> None:
    """Pack every unprepared case, then raise `InputError` if any could not be packed."""
    phase = Phase.objects.filter(pk=phase_id).first()
    if phase is None:  # a preview that has been replaced
        return
    withdrawn = phase.study.withdrawals.values("case")
    unprepared = phase.stimuli.filter(prepared=None).exclude(case__in=withdrawn)
    pending = list(unprepared.values_list("block", "case").distinct())
    total, errors = len(pending), []
    first_positions: dict[tuple[str, UUID], int] = {}
    known_reader_count = 0
    for done_count in range(total):
        report_progress(done_count, total)
        if (reader_count := phase.readers.count()) > known_reader_count:
            for block_case, position in _get_first_positions(
                phase, after_reader=known_reader_count
            ):
                first_positions[block_case] = min(
                    position, first_positions.get(block_case, position)
                )
            known_reader_count = reader_count
            pending.sort(
                key=lambda block_case: first_positions.get(block_case, 2**31), reverse=True
            )
        try:
            prepare_case(phase, *pending.pop())
        except InputError as error:
            errors.append(str(error))
    if errors:
        raise InputError(
            f"{len(errors)} of {total} cases cannot be shown blind, and readers will stop at them "
            f"until they are withdrawn. {' '.join(errors[:MAX_ERRORS_LISTED])}"
        )


def prepare_case(phase: Phase, block: str, case_id: UUID) -> None:
    """Pack the stimuli of one case in `block`, and mark them as ready to show."""
    frozen = list(
        phase.stimuli.filter(block=block, case=case_id).select_related("stimulus", "case")
    )
    if not frozen:  # the phase was deleted meanwhile
        return
    case = frozen[0].case
    try:
        bundle = get_or_create_bundle(case, [row.stimulus for row in frozen])
    except InputError as error:
        raise InputError(f"Case {case}: {error}") from None
    payloads = dict(bundle.payloads.values_list("stimulus", "pk"))
    remaining = phase.stimuli.filter(block=block, case=case_id)
    rows = [Prepared(frozen=row, payload_id=payloads[row.stimulus_id]) for row in remaining]
    Prepared.objects.bulk_create(rows, ignore_conflicts=True)


def _get_first_positions(phase: Phase, after_reader: int) -> list[tuple[tuple[str, UUID], int]]:
    first_sitting = Presentation.objects.filter(
        reader__phase=phase, reader__number__gt=after_reader, sitting=1
    )
    rows = first_sitting.values_list("block", "case").annotate(Min("position"))
    return [((block, case), position) for block, case, position in rows]
