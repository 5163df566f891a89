from django.core.files.storage import default_storage

from inference.errors import InputError
from studies.design.lifecycle import withdraw_case
from studies.design.media import bundles
from studies.design.media.models import Bundle, Payload
from studies.design.media.prepare import delete_prepared_media
from tests.support.jobs import run_jobs
from tests.support.reader_visits import ReaderClient
from tests.support.reading_factories import (
    build_block,
    create_admitted_reader,
    create_locked_phase,
    make_dataset,
)


def test_cases_are_prepared_in_the_order_of_reading(cast):
    dataset = make_dataset(cast.project, "still", 6)
    reader_client = ReaderClient(
        create_admitted_reader(
            create_locked_phase(cast, build_block(dataset, layout="pair"), prepared=False)
        )
    )
    assert reader_client.get_state()["rest"]["reason"] == "preparing"
    run_jobs()
    prepared = Bundle.objects.order_by("created_at").values_list("case", flat=True)
    assert list(prepared) == [
        presentation.case_id for presentation in reader_client.reader.get_schedule()
    ]
    assert reader_client.get_state()["current"]


def test_a_case_that_cannot_be_packed_is_named_and_the_rest_can_be_read(cast, monkeypatch):
    dataset, pack = make_dataset(cast.project, "still", 3), bundles._pack_stimuli

    def pack_or_raise(case, stimuli):
        if case.label == "Patient-1":
            raise InputError("It is odd.")
        return pack(case, stimuli)

    monkeypatch.setattr(bundles, "_pack_stimuli", pack_or_raise)
    phase = create_locked_phase(cast, build_block(dataset), prepared=False)
    run_jobs(allow_failure=True)
    phase.preparation.refresh_from_db()
    assert "Case Patient-1: It is odd." in phase.preparation.error
    withdraw_case(cast.coordinator, phase.study, dataset.cases.get(label="Patient-1"), "Odd")
    reader_client = ReaderClient(create_admitted_reader(phase))
    reader_client.answer_screens(4)
    assert reader_client.get_state()["rest"]["reason"] == "finished"


def test_studies_share_payloads_until_none_needs_them(
    cast, monkeypatch, django_capture_on_commit_callbacks
):
    block = build_block(make_dataset(cast.project, "still", 1))
    first, second = create_locked_phase(cast, block), create_locked_phase(cast, block)
    names = list(Payload.objects.values_list("file", flat=True))
    assert len(names) == 2
    monkeypatch.setattr(bundles, "UNUSED_RETENTION", 0 * bundles.UNUSED_RETENTION)
    for phase, remain in ((first, True), (second, False)):
        with django_capture_on_commit_callbacks(execute=True):
            delete_prepared_media(phase)
        assert [default_storage.exists(name) for name in names] == [remain] * 2
