from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from uuid import uuid4

import pytest
from django.db import IntegrityError, connection, transaction
from django.utils import timezone

from studies.design.lifecycle import close_study, withdraw_case
from studies.design.question_types.forced_choice import ForcedChoiceQuestion
from studies.design.question_types.text import TextQuestion
from studies.reading.models import Response, Submission
from studies.reading.persistence import store_submission
from tests.support.reader_visits import ReaderClient
from tests.support.reading_factories import (
    QUALITY,
    build_block,
    create_admitted_reader,
    create_locked_phase,
    make_dataset,
)


@pytest.fixture
def start_reading(cast):
    def create_reader_client(cases=2, block=None, **settings):
        dataset = make_dataset(cast.project, "still", cases)
        return ReaderClient(
            create_admitted_reader(
                create_locked_phase(cast, build_block(dataset, **block or {}), **settings)
            )
        )

    return create_reader_client


@pytest.fixture
def advance_clock(monkeypatch):
    now = timezone.now
    return lambda **span: monkeypatch.setattr(timezone, "now", lambda: now() + timedelta(**span))


def get_values(responses):
    return list(responses.order_by("pk").values_list("value", flat=True))


def test_an_answer_is_stored_with_its_arm_time_and_display(start_reading):
    reader_client = start_reading()
    first = reader_client.reader.get_schedule().first()
    reply = reader_client.submit_answer(
        first.pk, 4, active_ms=1234, display={"screen_px": "800x600"}
    )
    assert reply.json()["state"]["done"] == 1
    response = Response.objects.get()
    assert (response.question, response.value, response.stimulus) == ("quality", 4, first.left)
    assert response.submission.display == {"screen_px": "800x600"}
    first.refresh_from_db()
    assert (first.active_ms, first.completed_at) == (1234, response.submission.created_at)


def test_a_pair_stores_each_side_and_the_chosen_arm(start_reading):
    questions = (
        QUALITY,
        ForcedChoiceQuestion(key="better", text="Better?"),
        TextQuestion(key="note", text="Why?"),
    )
    reader_client = start_reading(block={"layout": "pair", "questions": questions})
    pair = reader_client.reader.get_schedule().first()
    answers = [
        {"question": "0", "side": "left", "value": 2},
        {"question": "0", "side": "right", "cannot_assess": " Motion "},
        {"question": "1", "value": "right"},
        {"question": "2", "value": "<b>Ω\0</b>"},
    ]
    assert reader_client.submit_answer(pair.pk, answers=answers).status_code == 200
    columns = ("side", "stimulus", "value", "cannot_assess", "choice", "text")
    assert list(Response.objects.order_by("pk").values_list(*columns)) == [
        ("left", pair.left_id, 2, "", "", ""),
        ("right", pair.right_id, None, "Motion", "", ""),
        ("", pair.right_id, None, "", "right", ""),
        ("", None, None, "", "", "<b>Ω</b>"),
    ]


def test_resubmission_is_idempotent_even_after_closing(start_reading, cast):
    reader_client, key = start_reading(), uuid4()
    handle = reader_client.get_state()["current"]["handle"]
    assert [reader_client.submit_answer(handle, id=key).status_code for _ in range(2)] == [200, 200]
    close_study(cast.coordinator, reader_client.reader.phase.study)
    assert reader_client.submit_answer(handle, id=key).status_code == 200
    assert reader_client.submit_answer(reader_client.reader.get_schedule()[1].pk).status_code == 409
    assert Submission.objects.get().presentation.active_ms == 1000


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("same_id", [True, False])
def test_simultaneous_sends_store_one_answer(start_reading, same_id):
    reader, key = start_reading().reader, uuid4()
    handle = reader.get_schedule().first().pk

    def submit_value(value):
        try:
            return (
                ReaderClient(reader)
                .submit_answer(handle, value, id=key if same_id else uuid4())
                .status_code
            )
        finally:
            connection.close()

    with ThreadPoolExecutor(5) as pool:
        statuses = list(pool.map(submit_value, range(1, 6)))
    assert sorted(statuses) == [200, *[200 if same_id else 409] * 4]
    assert statuses[Response.objects.get().value - 1] == 200


def test_a_correction_keeps_the_original(start_reading):
    reader_client = start_reading()
    (handle,) = reader_client.answer_screens(value=2)
    earlier = reader_client.client.get(f"{reader_client.root}{handle}/").json()["screen"]
    assert (earlier["revision"], earlier["answers"][0]["value"]) == (1, 2)
    assert reader_client.submit_answer(handle, 5, replaces=1).status_code == 200
    assert reader_client.submit_answer(handle, 1, replaces=1).status_code == 409
    assert get_values(Response.objects) == [2, 5]
    assert get_values(Response.objects.filter(submission__revision=2)) == [5]


@pytest.mark.parametrize(
    ("policy", "expected_open"), [("none", [0, 0, 0]), ("previous", [0, 0, 1]), ("any", [1, 1, 1])]
)
def test_correction_policy_limits_viewing_and_correcting(start_reading, policy, expected_open):
    reader_client = start_reading(corrections=policy)
    handles = reader_client.answer_screens(3)
    assert [
        reader_client.get_image(handle).status_code == 200 for handle in handles
    ] == expected_open
    assert [
        reader_client.submit_answer(handle, replaces=1).status_code == 200 for handle in handles
    ] == expected_open


def test_the_database_refuses_to_change_an_answer(start_reading):
    start_reading().answer_screens()
    for change in (lambda: Response.objects.update(value=1), Submission.objects.all().delete):
        with pytest.raises(IntegrityError), transaction.atomic():
            change()


@pytest.mark.parametrize(
    "changes",
    [
        *({"value": value} for value in (0, 6, "3", 2.5, True, None, "left", [3])),
        {"answers": []},
        {"answers": [{"question": "quality", "value": 3}]},
        {"answers": [{"question": "0", "value": 3}] * 2},
        {"answers": [{"question": "0", "side": "left", "value": 3}]},
        {"answers": [{"question": "0", "cannot_assess": " "}]},
        {"answers": [{"question": "0", "value": 3, "cannot_assess": "Both"}]},
        {"answers": [{"question": "0", "marks": []}]},
        {"active_ms": -1},
        {"display": {"zoom": float("nan")}},
        {"id": "x"},
    ],
)
def test_a_bad_answer_is_refused_with_a_cause(start_reading, changes):
    reader_client = start_reading(cases=1)
    reply = reader_client.submit_answer(reader_client.get_state()["current"]["handle"], **changes)
    assert (reply.status_code, Submission.objects.count()) == (400, 0)
    assert reply.json()["refusal"]


def test_a_reader_cannot_run_ahead_or_use_another_readers_screen(start_reading):
    reader_client = start_reading()
    _, following, far = reader_client.reader.get_schedule()[:3]
    foreign = create_admitted_reader(reader_client.reader.phase).get_schedule().first()
    assert [
        reader_client.get_image(presentation.pk).status_code
        for presentation in (following, far, foreign)
    ] == [
        200,
        404,
        404,
    ]
    assert {
        reader_client.submit_answer(presentation.pk).status_code
        for presentation in (following, far, foreign)
    } == {409}


def test_the_server_enforces_the_washout(start_reading, advance_clock):
    reader_client = start_reading(crossover=True, washout_days=14)
    reader_client.answer_screens()
    assert reader_client.get_state()["next"] is None
    (last,) = reader_client.answer_screens()
    waiting = reader_client.reader.get_schedule().filter(sitting=2).first().pk
    assert reader_client.get_state()["rest"]["previous"] == last

    advance_clock(days=13, hours=23)
    assert reader_client.get_state()["rest"]["reason"] == "washout"
    assert [reader_client.get_image(handle).status_code for handle in (last, waiting)] == [404, 404]
    assert (
        reader_client.submit_answer(waiting).status_code
        == reader_client.submit_answer(last, replaces=1).status_code
        == 409
    )

    advance_clock(days=14, minutes=1)
    assert reader_client.get_state()["current"]["previous"] is None
    assert reader_client.submit_answer(waiting).status_code == 200


def test_case_withdrawn_while_on_screen_is_skipped(start_reading, cast):
    reader_client = start_reading()
    first = reader_client.reader.get_schedule().first()
    withdraw_case(cast.coordinator, reader_client.reader.phase.study, first.case, "Wrong patient")
    reply = reader_client.submit_answer(first.pk).json()
    assert "taken out" in reply["refusal"]
    assert reply["state"]["total"] == 2
    reader_client.answer_screens(2)
    assert reader_client.get_state()["rest"]["reason"] == "finished"


def test_submission_query_count_is_independent_of_study_length(
    start_reading, django_assert_max_num_queries
):
    reader_client = start_reading(cases=12)
    reader_client.answer_screens(5)
    handle = reader_client.get_state()["current"]["handle"]
    with django_assert_max_num_queries(8):
        assert reader_client.submit_answer(handle).status_code == 200


@pytest.mark.django_db(transaction=True)
def test_store_submission_is_atomic(start_reading):
    screen = start_reading().reader.get_schedule().first()
    submission = Submission(presentation=screen, revision=1, key=uuid4(), active_ms=5)
    twice = [Response(question="quality", value=value) for value in (1, 2)]
    with pytest.raises(IntegrityError):
        store_submission(submission, twice)
    assert not Submission.objects.exists()
    assert not Response.objects.exists()

    text = "100%s'); --\\"
    store_submission(submission, [Response(question="note", text=text, marks=[{"rating": text}])])
    stored = Response.objects.get(submission__presentation=screen)
    assert (stored.text, stored.marks) == (text, [{"rating": text}])
