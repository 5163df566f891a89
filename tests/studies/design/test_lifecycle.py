import numpy as np
import pytest
from django.db import IntegrityError, transaction

from inference.errors import InputError
from studies.core.models import AuditEntry
from studies.datasets.store import store_still
from studies.design import editing, library, lifecycle
from studies.design.amendments import amend_protocol
from studies.design.enrolment import enrol_readers
from studies.design.invitations import annotate_progress
from studies.design.models import Phase, Study
from studies.design.selection import build_plan
from studies.scheduling.schedule import build_schedule
from tests.support.jobs import run_jobs
from tests.support.studies import create_draft_study, create_locked_phase, make_block


def test_the_hash_covers_the_protocol_and_the_pixels(cast, stills):
    def compute_locked_hash(**settings):
        phase = create_locked_phase(cast, make_block(stills), **settings)
        lifecycle.delete_study(cast.coordinator, phase.study)
        return phase.sha256

    first = compute_locked_hash()
    assert compute_locked_hash() == first
    assert compute_locked_hash(seed=2) != first
    store_still(stills.cases.first(), stills.arms.first(), np.ones((24, 32, 3), np.uint8), {})
    assert compute_locked_hash() != first


def test_a_locked_study_keeps_its_protocol_and_stimuli(cast, stills, phase):
    with pytest.raises(InputError, match="is locked"):
        lifecycle.update_draft(
            cast.coordinator, phase.study, lambda draft: draft.replace_fields(seed=2)
        )
    with pytest.raises(InputError):
        store_still(stills.cases.first(), stills.arms.first(), np.ones((24, 32, 3), np.uint8), {})


def test_a_stored_schedule_is_reproducible_from_the_seed(cast, stills):
    phase = create_locked_phase(cast, make_block(stills, layout="pair", repeats=2))
    plan = build_plan(phase.protocol, {"main": [case.label for case in stills.cases.all()]})
    for reader in [*enrol_readers(phase, 2), *enrol_readers(phase)]:
        stored = [
            (
                presentation.position,
                presentation.case.label,
                (presentation.left.arm, presentation.right.arm),
                presentation.repeat,
            )
            for presentation in reader.get_schedule()
        ]
        planned = build_schedule(plan, reader.number)
        assert stored == [(slot.position, slot.case, slot.arms, slot.repeat) for slot in planned]


def test_a_pilot_is_kept_apart_and_ends_when_the_study_is_locked(cast, stills):
    study = create_draft_study(cast, make_block(stills))
    pilot = lifecycle.start_pilot(cast.coordinator, study)
    enrol_readers(pilot, 2)
    lifecycle.update_draft(
        cast.coordinator, study, lambda draft: draft.replace_fields(title="Better")
    )
    main = lifecycle.lock_study(cast.coordinator, study)
    pilot = Phase.objects.get(pk=pilot.pk)
    assert (pilot.protocol.title, main.protocol.title) == ("Image quality", "Better")
    assert (pilot.readers.count(), main.readers.count()) == (2, 0)
    with pytest.raises(InputError, match="has ended"):
        enrol_readers(pilot)
    with pytest.raises(InputError, match="has had readers"):
        lifecycle.delete_study(cast.coordinator, study)


def test_preview_follows_the_draft_and_is_deleted_with_it(cast, stills):
    study = create_draft_study(cast, make_block(stills))
    first = lifecycle.start_preview(cast.coordinator, study)
    run_jobs()
    assert first.presentations.count() == lifecycle.PREVIEW_CASES * 2
    assert lifecycle.start_preview(cast.coordinator, study).phase == first.phase
    lifecycle.update_draft(
        cast.coordinator, study, lambda draft: draft.replace_fields(title="Better")
    )
    assert lifecycle.start_preview(cast.coordinator, study).phase == study.phases.get()
    assert study.current_phase is None
    lifecycle.delete_study(cast.coordinator, study)
    assert not Study.objects.exists()


def test_amendments_are_numbered_and_a_new_consent_is_a_new_version(cast, phase):
    study = phase.study
    amend_protocol(
        cast.coordinator,
        study,
        study.protocol.replace_fields(instructions="Dim the room."),
        "Clearer",
    )
    second = amend_protocol(
        cast.coordinator, study, study.protocol.replace_fields(consent="New."), "Ethics board"
    )
    assert second.number == 2
    assert second.changes == [{"what": "consent", "before": "I agree.", "after": "New."}]
    assert (study.protocol.instructions, study.protocol.consent_version) == ("Dim the room.", 2)
    assert study.draft["instructions"] == ""


@pytest.mark.parametrize(
    "change",
    [
        lambda protocol: protocol.replace_fields(seed=9),
        lambda protocol: protocol.replace_fields(margin=1.2),
        lambda protocol: editing.add_questions(protocol, "main", [library.COMMENT]),
        lambda protocol: editing.update_question(protocol, "main", "quality", {"text": "Other"}),
    ],
)
def test_an_amendment_cannot_change_the_design(cast, phase, change):
    with pytest.raises(InputError, match="frozen"):
        amend_protocol(cast.coordinator, phase.study, change(phase.protocol), "Why not")


def test_withdraw_case_removes_it_from_schedule_and_progress(cast, stills, phase):
    [reader], case = enrol_readers(phase), stills.cases.first()
    lifecycle.withdraw_case(cast.coordinator, phase.study, case, "Motion")
    assert case.pk not in reader.get_schedule().values_list("case", flat=True)
    assert annotate_progress(phase.readers.all())[0].screens == reader.get_schedule().count() == 10


def test_unblinding_needs_a_closed_study_and_is_logged_and_final(cast, stills, phase, client_of):
    study = phase.study
    with pytest.raises(InputError, match="needs it closed"):
        lifecycle.unblind_study(cast.statistician, study)
    lifecycle.close_study(cast.coordinator, study)
    client_of(cast.statistician).post(f"/studies/{study.pk}/unblind/")
    entry = AuditEntry.objects.get(action="unblinded study")
    assert (entry.user, entry.project) == (cast.statistician, cast.project)
    with pytest.raises(InputError, match="cannot be reopened"):
        lifecycle.reopen_study(cast.coordinator, study)
    with pytest.raises(InputError, match="results are known"):
        lifecycle.withdraw_case(cast.coordinator, study, stills.cases.first(), "Unwelcome")
    for tamper in (entry.delete, lambda: AuditEntry.objects.update(action="nothing")):
        with pytest.raises(IntegrityError), transaction.atomic():
            tamper()
