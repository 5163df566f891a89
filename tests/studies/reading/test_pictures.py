import io

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from studies.datasets.models import Dataset
from studies.datasets.store import load_still
from studies.design.enrolment import enrol_readers
from studies.design.links import get_personal_path
from studies.design.media.models import Bundle
from studies.design.question_types.forced_choice import ForcedChoiceQuestion
from studies.reading.models import Response
from tests.support.browser import assert_accessible
from tests.support.reader import start_reading, wait_for_screen
from tests.support.reading_factories import (
    ARMS,
    add_case,
    build_block,
    create_admitted_reader,
    create_locked_phase,
    make_dataset,
    make_noisy_and_smooth,
)

pytestmark = pytest.mark.django_db(transaction=True)

BETTER = ForcedChoiceQuestion(key="better", text="Which is better?")
PAUSE_AT_ONCE = """addEventListener(
  "play", () => dispatchEvent(new KeyboardEvent("keydown", {key: " "})), {capture: true, once: true}
)"""
RESTART_AND_TAKE_A_BREAK = """async () => {
  for (const key of "rp") dispatchEvent(new KeyboardEvent("keydown", {key}));
  const videos = [...document.querySelectorAll("video")];
  for (let frames = 0; frames < 20; frames += videos.every((it) => !it.seeking)) {
    await new Promise(requestAnimationFrame);
  }
  return videos.map((it) => [it.paused, it.currentTime < 0.1]);
}"""
PLAYED_IN_STEP = """() => {
  const [left, right] = document.querySelectorAll("video");
  const playing = !left.paused && !right.paused && left.currentTime > 1;
  return playing && Math.abs(left.currentTime - right.currentTime) < 0.1;
}"""


def read_pane_pixels(page, pane):
    """The device pixels of a pane's picture, without the black around it."""
    page.evaluate("new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)))")
    screenshot = page.locator(".picture").nth(pane).screenshot()
    inner = Image.open(io.BytesIO(screenshot)).convert("RGB")
    inner = inner.crop((4, 4, inner.width - 4, inner.height - 4))
    return np.asarray(inner.crop(inner.getbbox()))


@pytest.mark.parametrize("device_scale_factor", [1, 1.25, 2])
def test_stills_reach_the_screen_pixel_for_pixel(cast, open_reading_room, device_scale_factor):
    dataset = make_dataset(cast.project, "still", 1)
    add_case(dataset, "Patient-0", {"Truth": np.full((48, 64, 3), 99, np.uint8)})
    reader = create_admitted_reader(
        create_locked_phase(cast, build_block(dataset, layout="pair", arms=ARMS, reference="Truth"))
    )
    page = open_reading_room(reader, device_scale_factor=device_scale_factor)
    pair = reader.get_schedule().first()
    stills = [load_still(frozen.stimulus) for frozen in (pair.left, pair.reference, pair.right)]
    expect(page.locator(".side-label")).to_have_text(["Left image", "Reference", "Right image"])
    for zoom in (1, 2):
        for pane, still in enumerate(stills):
            assert np.array_equal(
                read_pane_pixels(page, pane), still.repeat(zoom, 0).repeat(zoom, 1)
            )
        page.keyboard.press("+")


def test_flicker_shows_both_in_one_place_under_their_own_labels(cast, open_reading_room):
    block = build_block(make_dataset(cast.project, "still", 1), layout="pair")
    reader = create_admitted_reader(create_locked_phase(cast, block))
    page, pair = open_reading_room(reader), reader.get_schedule().first()
    page.keyboard.press("f")
    expect(page.locator("canvas:visible")).to_have_count(1)
    middle_if_labelled = """(label) => {
      const canvas = document.querySelector("canvas"), [x, y] = [canvas.width, canvas.height];
      const { data } = canvas.getContext("2d").getImageData((x + 1) >> 1, (y + 1) >> 1, 1, 1);
      return document.querySelector(".side-label").textContent === label && [...data];
    }"""
    for label, shown in (("Right image", pair.right), ("Left image", pair.left)):
        middle = page.wait_for_function(middle_if_labelled, arg=label).json_value()
        assert middle[:3] == load_still(shown.stimulus)[24, 32].tolist()


@pytest.mark.parametrize("noise", ["colour", "none"])
def test_videos_keep_40_db_on_screen_in_step_and_must_be_watched(cast, live_server, page, noise):
    clips = make_noisy_and_smooth((20, 64, 96, 3), 0, 255)
    if noise == "none":
        frame, _, x, channel = np.indices((20, 64, 96, 3))
        clips = {arm: 30 + 4 * frame + x + (10 + n) * channel for n, arm in enumerate(ARMS)}
    clips = {arm: frames.astype(np.uint8) for arm, frames in clips.items()}
    dataset = Dataset.objects.create(project=cast.project, name="Clips")
    add_case(dataset, "C", clips)
    reader = create_admitted_reader(
        create_locked_phase(cast, build_block(dataset, layout="pair", questions=(BETTER,)))
    )
    assert Bundle.objects.get().layout["mosaic"] == (noise == "colour")
    page.add_init_script(PAUSE_AT_ONCE)
    page.goto(live_server.url + get_personal_path(reader))
    expect(page.get_by_role("button", name="Play")).to_be_visible()
    page.get_by_label("Frame").fill("13")
    page.wait_for_function(
        "() => [...document.querySelectorAll('video')].every((it) => !it.seeking)"
    )
    pair = reader.get_schedule().first()
    for pane, shown in enumerate((pair.left, pair.right)):
        error = read_pane_pixels(page, pane) - clips[shown.arm][13].astype(float)
        assert 10 * np.log10(255**2 / np.mean(error**2)) >= 40
    expect(page.locator("#hint")).to_have_text("Watch to the end to answer.")
    expect(page.get_by_role("button", name="Left")).to_be_disabled()
    assert_accessible(page)
    assert page.evaluate(RESTART_AND_TAKE_A_BREAK) == [[True, True]] * 2
    assert wait_for_screen(page)
    page.wait_for_function(PLAYED_IN_STEP)


def test_a_survey_is_answered_by_touch_on_a_tablet(cast, live_server, new_page):
    stills, videos = (make_dataset(cast.project, kind, 1) for kind in ("still", "video"))
    phase = create_locked_phase(
        cast, build_block(stills, layout="pair", questions=(BETTER,)), build_block(videos)
    )
    size = {"width": 810, "height": 1080}
    page = new_page(viewport=size, has_touch=True, is_mobile=True, device_scale_factor=2)
    (reader,) = enrol_readers(phase)
    start_reading(page, live_server.url + get_personal_path(reader))
    for label in ("Right", "Go on", "Good", "Poor"):
        button = page.get_by_role("button", name=label, exact=True)
        expect(button).to_be_in_viewport(ratio=1)
        assert button.bounding_box()["height"] >= 44
        button.tap()
        if label != "Go on":
            page.get_by_role("button", name="Save and next").tap()
            page.wait_for_selector("body:not([data-mode=saving])", state="attached")
    expect(page.get_by_role("heading", name="That was the last one")).to_be_visible()
    rows = Response.objects.order_by("pk").values_list("choice", "value")
    assert list(rows) == [("right", None), ("", 4), ("", 2)]
