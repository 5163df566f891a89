from dataclasses import replace
from itertools import permutations, product

import numpy as np
import pytest
from playwright.sync_api import expect

from inference.metrics.uptake import compute_lesion_uptake
from inference.volumes.files import read_volume, write_volume
from inference.volumes.orientation import build_geometry
from inference.volumes.regions import make_ellipsoid_mask
from inference.volumes.volume import Units, Volume
from studies.datasets.models import Dataset
from studies.datasets.regions import add_ellipsoid
from studies.datasets.store import store_ct
from studies.design import library
from studies.design.question_types.marks import MarksQuestion
from studies.reading.models import Response
from tests.support.reader import submit_answer, wait_for_screen
from tests.support.reading_factories import (
    GEOMETRY,
    add_case,
    build_block,
    create_admitted_reader,
    create_locked_phase,
    make_dataset,
    make_pet_volume,
)
from tests.support.site import wait_until

pytestmark = pytest.mark.django_db(transaction=True)

MARKS = MarksQuestion(
    key="lesions", text="Mark each lesion", labels=("Unlikely", "Possible", "Certain")
)
INSPECT_PANES_JS = """async (darkerThan) => {
  await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  return [...document.querySelectorAll(".pane:not([hidden])")].map((pane) => {
    const canvas = pane.querySelector("canvas"), { width, height } = canvas;
    const { data } = canvas.getContext("2d").getImageData(0, 0, width, height);
    const at = (x, y) => [...data.slice(4 * (y * width + x), 4 * (y * width + x) + 3)];
    const [x, y] = [width >> 1, height >> 1], page = canvas.getBoundingClientRect();
    const spot = [width, height, 0, 0];
    for (let n = 0; darkerThan && n < width * height; n++) {
      const around = [0, -3, 3, -3 * width, 3 * width].map((step) => data[4 * (n + step)]);
      if (around[0] >= darkerThan || !around.every(Boolean)) continue;  // black is outside
      const [px, py] = [n % width, Math.floor(n / width)];
      const [left, top, right, bottom] = spot, { min, max } = Math;
      spot.splice(0, 4, min(left, px), min(top, py), max(right, px), max(bottom, py));
    }
    return {
      letters: [...pane.querySelectorAll(".letter")].map((each) => each.textContent).join(" "),
      corners: [at(x - 40, y - 40), at(x + 40, y - 40), at(x - 40, y + 40)],
      spot: spot.map((px, n) => px / devicePixelRatio + (n % 2 ? page.top : page.left)),
    };
  });
}"""


def make_cases_and_reader_factory(cast, *volumes, **block):
    dataset = Dataset.objects.create(project=cast.project, name="Made up")
    cases = [add_case(dataset, f"C{n}", {"Only": volume}) for n, volume in enumerate(volumes)]
    return cases, lambda: create_admitted_reader(
        create_locked_phase(cast, build_block(dataset, **block))
    )


def make_sphere_volume(voxel_ijk, radius_mm):
    """SUV 4 in a background of 1. Returns the volume and the ball's centre."""
    volume, centre_mm = make_pet_volume(np.ones((50, 36, 40))), GEOMETRY.to_patient_mm(voxel_ijk)
    volume.voxels_zyx[make_ellipsoid_mask(volume, centre_mm, (radius_mm,) * 3)] = 4
    return volume, centre_mm


def read_canvases(page):
    page.evaluate(INSPECT_PANES_JS)
    return page.eval_on_selector_all("canvas", "all => all.map((each) => each.toDataURL())")


def iter_orientations(volume):
    for order, signs in product(permutations(range(3)), product((1, -1), repeat=3)):
        voxels_xyz = volume.voxels_zyx.T.transpose(order)[:: signs[0], :: signs[1], :: signs[2]]
        steps = volume.geometry.steps_mm[list(order)]
        flipped = np.array(signs) < 0
        origin = volume.geometry.origin_mm + ((np.array(voxels_xyz.shape) - 1) * flipped) @ steps
        geometry = build_geometry(steps * np.array(signs)[:, None], origin)
        yield Volume(np.ascontiguousarray(voxels_xyz.T), geometry, volume.units)


def test_in_all_48_orientations_the_patients_left_is_on_the_right(
    cast, open_reading_room, tmp_path
):
    voxels = np.ones((12, 10, 8))
    voxels[:, :, 4:] += 2  # left
    voxels[:, :5] += 1  # front
    voxels[6:] += 0.5  # head
    volumes = []
    for reoriented in iter_orientations(make_pet_volume(voxels)):
        write_volume(reoriented, tmp_path / "turned.nii")
        volumes.append(read_volume(tmp_path / "turned.nii", Units.SUV))
    assert len(volumes) == 48
    page = open_reading_room(
        make_cases_and_reader_factory(cast, *volumes)[1](), viewport={"width": 900, "height": 600}
    )
    for _ in volumes:
        wait_for_screen(page)
        panes = page.evaluate(INSPECT_PANES_JS)
        assert [pane["letters"] for pane in panes] == ["R L A P", "R L S I", "A P S I", "R L S I"]
        suv = np.array([pane["corners"] for pane in panes])[..., 0] / -255 * 5
        rise_to_the_right, rise_to_the_top = suv[:, 1] - suv[:, 0], suv[:, 0] - suv[:, 2]
        assert rise_to_the_right == pytest.approx([2, 2, -1, 2], abs=0.05)
        assert rise_to_the_top == pytest.approx([1, 0.5, 0.5, 0.5], abs=0.05)
        submit_answer(page, "3")


def test_the_read_out_and_the_sphere_give_the_scans_values(cast, open_reading_room):
    volume = make_pet_volume(np.random.default_rng(0).integers(1000, 9000, (21, 19, 17)) * 0.001)
    voxels, middle_mm = volume.voxels_zyx, GEOMETRY.to_patient_mm((8, 9, 10))
    page = open_reading_room(make_cases_and_reader_factory(cast, volume)[1]())
    expect(page.locator(".value")).to_have_text(f"SUV {voxels[10, 9, 8]:.3f}")
    page.keyboard.type("s[[")
    inside = make_ellipsoid_mask(volume, middle_mm, (13, 13, 13))
    peak = compute_lesion_uptake(volume, inside).peak
    mean, top = voxels[inside].mean(), voxels[inside].max()
    expect(page.locator(".measures")).to_have_text(
        f"⌀ 26 mm · SUVmean {mean:.2f} · SUVmax {top:.2f} · SUVpeak {peak:.2f}"
    )
    page.keyboard.press("ArrowUp")
    page.keyboard.press("Shift+ArrowRight")
    expect(page.locator(".value")).to_have_text(f"SUV {voxels[11, 9, 9]:.3f}")


@pytest.mark.parametrize("device_scale_factor", [1, 2])
def test_a_lesion_is_round_and_is_marked_where_it_lies_in_each_view(
    cast, open_reading_room, device_scale_factor
):
    volume, centre_mm = make_sphere_volume((23, 15, 27), radius_mm=24)
    page = open_reading_room(
        make_cases_and_reader_factory(cast, *[volume] * 3, questions=(MARKS,))[1](),
        device_scale_factor=device_scale_factor,
    )
    for plane, key, count in ((0, "ArrowUp", 2), (1, "ArrowUp", 3), (2, "ArrowDown", 3)):
        wait_for_screen(page)
        page.keyboard.type("v" * plane + "+" * plane + "e")
        for _ in range(count):
            page.keyboard.press(key)
        left, top, right, bottom = page.evaluate(INSPECT_PANES_JS, 128)[0]["spot"]
        assert right - left == pytest.approx(bottom - top, rel=0.06)
        page.mouse.click((left + right) / 2, (top + bottom) / 2)
        submit_answer(page, f"d{plane + 1}")
    marks = [response.marks for response in Response.objects.order_by("pk")]
    assert [mark["rating"] for (mark,) in marks] == [1, 2, 3]
    for (mark,) in marks:
        assert mark["point_mm"] == pytest.approx(centre_mm.tolist())


def test_a_digit_after_a_marks_rating_answers_the_next_question(cast, open_reading_room):
    volume, _ = make_sphere_volume((10, 12, 30), radius_mm=10)
    page = open_reading_room(
        make_cases_and_reader_factory(cast, volume, questions=(MARKS, library.SUSPICION))[1]()
    )
    page.keyboard.type("d25")
    page.keyboard.type("gx")  # back to the mark, and a slip onto "cannot assess"
    page.keyboard.press("Escape")
    submit_answer(page, "x")
    answers = {response.question: response for response in Response.objects.all()}
    assert [mark["rating"] for mark in answers["lesions"].marks] == [2]
    assert answers["suspicion"].value == 5


def test_only_a_practice_case_shows_its_truth(cast, open_reading_room):
    volume, centre_mm = make_sphere_volume((10, 12, 30), radius_mm=10)
    blocks = []
    for name in ("practice", "main"):
        dataset = Dataset.objects.create(project=cast.project, name=name)
        add_ellipsoid(add_case(dataset, "C", {"Only": volume}), "Spot", "lesion", centre_mm)
        question = MARKS.model_copy(update={"key": name})
        blocks.append(
            build_block(dataset, key=name, practice=name != "main", questions=(question,))
        )
    page = open_reading_room(create_admitted_reader(create_locked_phase(cast, *blocks)))
    submit_answer(page, "n")
    expect(page.locator("#hint")).to_contain_text("one lesion")
    expect(page.locator(".value")).to_have_text("SUV 4.000")
    with page.expect_response("**/answers") as saved:
        submit_answer(page, "n")
    assert saved.value.json()["feedback"] is None
    assert [response.marks for response in Response.objects.all()] == [[], []]


def test_paired_viewers_are_synchronised_and_reset_for_each_screen(cast, open_reading_room):
    dataset = Dataset.objects.create(project=cast.project, name="Twins")
    volume = make_pet_volume(np.random.default_rng(0).uniform(1, 5, (20, 20, 20)))
    for label in "AB":
        add_case(dataset, label, {"One": volume, "Other": volume})
    page = open_reading_room(
        create_admitted_reader(create_locked_phase(cast, build_block(dataset, layout="pair")))
    )
    seen = [read_canvases(page)]
    page.locator(".pane").nth(5).hover()
    for move in (lambda: page.mouse.wheel(0, 100), *"wc+l", "ArrowRight"):
        move() if callable(move) else page.keyboard.press(move)
        wait_until(lambda: read_canvases(page) != seen[-1], 60, f"{move} to change the picture")
        seen.append(read_canvases(page))
        assert seen[-1][:4] == seen[-1][4:]
    submit_answer(page, "33")
    wait_for_screen(page)
    assert read_canvases(page) == seen[0]


def test_the_ct_lies_under_the_pet_where_it_belongs(cast, open_reading_room):
    (case,), admit = make_cases_and_reader_factory(
        cast, make_pet_volume(np.full((30, 30, 30), 0.2))
    )
    fine = replace(GEOMETRY, spacing_mm=(1, 1, 2), origin_mm=(-80, -40, 90))
    hu = np.full((60, 150, 170), -1000, np.int16)
    hu[:, :, 88:] = 1000  # bone from the PET's midline to the left
    store_ct(case, Volume(hu, fine, Units.HU))
    page = open_reading_room(admit())
    page.keyboard.type("ff")
    expect(page.get_by_role("button", name="PET only")).to_be_visible()
    expect(page.locator(".value")).to_have_text("SUV 0.200")
    air, bone, _ = page.evaluate(INSPECT_PANES_JS)[0]["corners"]
    assert (air, bone) == ([0, 0, 0], [255, 255, 255])


def test_a_lost_canvas_stops_scoring_until_it_is_drawn_again(cast, open_reading_room):
    page = open_reading_room(
        create_admitted_reader(
            create_locked_phase(cast, build_block(make_dataset(cast.project, "volume")))
        )
    )
    before, canvas = read_canvases(page), page.locator("canvas").nth(1)
    canvas.evaluate(
        "it => { it.getContext('2d').reset(); it.dispatchEvent(new Event('contextlost')) }"
    )
    assert read_canvases(page) != before
    page.keyboard.type("3\n")
    expect(page.get_by_role("button", name="Moderate")).to_be_disabled()
    canvas.evaluate("it => it.dispatchEvent(new Event('contextrestored'))")
    assert read_canvases(page) == before
    submit_answer(page, "4")
    assert Response.objects.get().value == 4
