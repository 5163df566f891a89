"""Nothing is lost or doubled, whatever happens to the browser."""

import pytest
from playwright.sync_api import expect

from studies.core.tokens import hash_token
from studies.design.enrolment import enrol_readers
from studies.design.links import derive_personal_token, get_personal_path
from studies.design.question_types.forced_choice import ForcedChoiceQuestion
from studies.design.question_types.single_choice import SingleChoiceQuestion
from studies.design.question_types.text import TextQuestion
from studies.reading.models import Response, Submission
from tests.support.browser import assert_accessible
from tests.support.reader import (
    read_sitting,
    submit_answer,
    submit_consent,
    submit_display_check,
    wait_for_screen,
)
from tests.support.reading_factories import (
    QUALITY,
    build_block,
    create_admitted_reader,
    create_locked_phase,
    make_dataset,
)

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def reader(cast):
    return create_admitted_reader(
        create_locked_phase(cast, build_block(make_dataset(cast.project, "still")))
    )


def get_stored_answers():
    rows = Response.objects.order_by("pk")
    return list(rows.values_list("submission__presentation__position", "value"))


def assert_screen_open(page, number):
    page.wait_for_selector(f"body[data-open][data-number='{number}']", state="attached")


def test_a_volume_study_is_read_by_keyboard_on_accessible_pages(cast, live_server, page):
    phase = create_locked_phase(
        cast, build_block(make_dataset(cast.project, "volume")), break_every=2
    )
    (reader,) = enrol_readers(phase)
    page.goto(live_server.url + get_personal_path(reader))
    assert_accessible(page)
    submit_consent(page)
    expect(page.get_by_text("There are 4 screens")).to_be_visible()
    assert_accessible(page)
    submit_display_check(page)
    wait_for_screen(page)
    expect(page.locator("[aria-pressed=true]")).to_have_count(0)
    page.keyboard.press("Enter")
    expect(page.locator("#status")).to_have_text("Answer the outlined question first.")
    assert_accessible(page)
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_contain_text("Spin the MIP")
    assert_accessible(page)
    page.keyboard.press("Escape")
    submit_answer(page, "5")
    submit_answer(page, "1")
    expect(page.get_by_role("heading", name="Time for a break?")).to_be_visible()
    read_sitting(page, lambda index: "42"[index])
    expect(page.get_by_role("heading", name="That was the last one")).to_be_visible()
    assert_accessible(page)
    assert get_stored_answers() == [(1, 5), (2, 1), (3, 4), (4, 2)]
    facts = Submission.objects.first().display
    assert (facts["window_high"], facts["window_px"]) == (5, "1366x800")


def test_every_kind_of_question_is_answered_by_keyboard(cast, open_reading_room):
    questions = (
        ForcedChoiceQuestion(key="better", text="<b>Better?</b>", allow_tie=True),
        QUALITY,
        SingleChoiceQuestion(
            key="artefact", text="Artefacts?", labels=("No", "Yes"), required=False
        ),
        TextQuestion(key="note", text="Comments"),
    )
    block = build_block(make_dataset(cast.project, "still"), layout="pair", questions=questions)
    page = open_reading_room(create_admitted_reader(create_locked_phase(cast, block)))
    expect(page.get_by_role("group", name="<b>Better?</b>")).to_be_visible()
    page.keyboard.type("3xcut off at 12 o'clock\n")
    assert_accessible(page)
    submit_answer(page, "42", comment="r 5 f")
    columns = ("question", "side", "value", "choice", "cannot_assess", "text")
    assert list(Response.objects.order_by("pk").values_list(*columns)) == [
        ("better", "", None, "tie", "", ""),
        ("quality", "left", None, "", "cut off at 12 o'clock", ""),
        ("quality", "right", 4, "", "", ""),
        ("artefact", "left", 2, "", "", ""),
        ("note", "", None, "", "", "r 5 f"),
    ]


def test_a_double_click_saves_once(reader, open_reading_room):
    page = open_reading_room(reader)
    page.get_by_role("button", name="Good").dblclick()
    page.get_by_role("button", name="Save and next").dblclick()
    assert_screen_open(page, 2)
    assert get_stored_answers() == [(1, 4)]


def test_a_second_window_cannot_overwrite_the_first(reader, open_reading_room):
    first_page, second_page = open_reading_room(reader), open_reading_room(reader)
    submit_answer(first_page, "2")
    submit_answer(second_page, "5")
    expect(second_page.locator("#status")).to_contain_text("already answered in another window")
    submit_answer(second_page, "3")
    first_page.evaluate("dispatchEvent(new Event('focus'))")
    assert_screen_open(first_page, 3)
    assert get_stored_answers() == [(1, 2), (2, 3)]


def test_reload_keeps_the_position_and_the_unsaved_answer(reader, open_reading_room):
    page = open_reading_room(reader)
    submit_answer(page, "1")
    assert_screen_open(page, 2)
    page.keyboard.press("4")
    page.reload()
    submit_answer(page, "")
    assert get_stored_answers() == [(1, 1), (2, 4)]


def test_an_answer_waits_for_the_connection(reader, open_reading_room):
    page = open_reading_room(reader)
    page.context.set_offline(True)
    page.keyboard.type("2\n")
    expect(page.locator("#status")).to_contain_text("Not saved yet")
    assert get_stored_answers() == []
    page.context.set_offline(False)
    assert_screen_open(page, 2)
    expect(page.locator("#status")).to_have_text("✓ Saved")
    assert get_stored_answers() == [(1, 2)]


def test_a_lost_reply_does_not_double_the_answer(reader, open_reading_room):
    def drop_reply(route):
        route.fetch()
        route.abort()

    page = open_reading_room(reader)
    page.route("**/answers", drop_reply, times=2)
    submit_answer(page, "3")
    expect(page.locator("#status")).to_have_text("✓ Saved")
    assert get_stored_answers() == [(1, 3)]


def test_unsent_answer_survives_a_closed_tab_and_a_replaced_link(
    reader, open_reading_room, live_server
):
    page = open_reading_room(reader)
    reader.link_number += 1
    reader.link_digest = hash_token(derive_personal_token(reader))
    reader.save()
    page.keyboard.type("5\n")
    expect(page.get_by_role("heading", name="This link does not work")).to_be_visible()
    later = page.context.new_page()
    page.close()
    later.goto(live_server.url + get_personal_path(reader))
    assert_screen_open(later, 2)
    assert get_stored_answers() == [(1, 5)]


def test_scoring_waits_for_both_images_of_a_pair(cast, live_server, page):
    block = build_block(make_dataset(cast.project, "still"), layout="pair")
    page.route("**/1", lambda route: route.abort())
    page.goto(
        live_server.url
        + get_personal_path(create_admitted_reader(create_locked_phase(cast, block)))
    )
    expect(page.get_by_text("The images have not arrived")).to_be_visible()
    page.keyboard.type("33\n")
    expect(page.locator("canvas")).to_have_count(0)
    page.unroute("**/1")
    assert_screen_open(page, 1)
    expect(page.locator("canvas")).to_have_count(2)
    expect(page.locator("[aria-pressed=true]")).to_have_count(0)


def test_the_previous_answer_can_be_corrected(reader, open_reading_room):
    page = open_reading_room(reader)
    submit_answer(page, "2")
    for leave in ("Escape", "Enter"):
        assert_screen_open(page, 2)
        page.keyboard.press("Backspace")
        assert_screen_open(page, 1)
        expect(page.locator("[aria-pressed=true]")).to_have_text("2Poor")
        page.keyboard.press("5")
        page.keyboard.press(leave)
    assert_screen_open(page, 2)
    assert get_stored_answers() == [(1, 2), (1, 5)]


def test_breaks_and_absences_are_not_active_time(reader, live_server, page):
    page.clock.install()
    page.goto(live_server.url + get_personal_path(reader))
    wait_for_screen(page)
    page.clock.fast_forward("01:00:00")
    page.keyboard.press("p")
    expect(page.locator("canvas")).to_be_hidden()
    page.clock.fast_forward("01:40")
    page.keyboard.press("Enter")
    submit_answer(page, "3")
    assert 120_000 <= Submission.objects.get().active_ms < 220_000
