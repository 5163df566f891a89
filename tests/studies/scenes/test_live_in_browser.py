from playwright.sync_api import expect

from tests.support.browser import assert_accessible, sign_in
from tests.support.scenes import record_frames, run_live_site
from tests.support.site import wait_until


def drag_element(page, target, dx, dy):
    target.hover()
    box = target.bounding_box()
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2 + dx, box["y"] + box["height"] / 2 + dy, steps=6)
    page.wait_for_timeout(200)
    page.mouse.up()


def test_a_coordinator_explores_a_volume_and_saves_a_scene_and_a_path(new_page, tmp_path):
    page = new_page(viewport={"width": 820, "height": 480})
    with run_live_site(tmp_path) as (url, live):
        sign_in(page, url, "coordinator@example.org")
        page.goto(live)
        canvas = page.get_by_label("The rendering")
        expect(page.locator("#status")).to_contain_text("SPP")
        assert_accessible(page)

        record_frames(page)
        drag_element(page, canvas, -50, 0)

        def get_sample_counts():
            sample_counts = page.evaluate("framesSeen.map((frame) => frame.spp)")
            return (
                sample_counts[len(sample_counts) - sample_counts[::-1].index(1) - 1 :]
                if 1 in sample_counts
                else []
            )

        wait_until(lambda: len(get_sample_counts()) >= 3)
        assert get_sample_counts()[:2] == [1, 10]
        assert get_sample_counts()[2] > 10

        page.get_by_label("Preset").select_option("vessels")
        page.get_by_label("Add a clip plane").select_option("Front")
        page.get_by_label("Ambient").fill("0.5")
        page.get_by_label("Smoothing").fill("2")
        drag_element(page, page.get_by_label("Point 2"), 0, 10)
        page.get_by_label("Material").select_option("metal")
        canvas.press("+")
        page.get_by_label("Name of the scene").fill("Cut")
        page.get_by_role("button", name="Save the scene").dblclick()
        expect(page.get_by_text("Saved “Cut”.")).to_be_visible()

        page.get_by_label("Name of the scene").fill("Turn")
        page.get_by_role("button", name="Record a path").click()
        drag_element(page, canvas, 0, 25)
        page.get_by_role("button", name="Stop and save").click()
        expect(page.get_by_text("Saved “Turn” with its path.")).to_be_visible()

        cut, turn = page.request.get(f"{url}/api/scenes/").json()["results"]
        scene = cut["scene"]
        assert round(scene["camera"]["azimuth_deg"]) == 25 + 20
        assert (scene["light"]["ambient"], scene["transfer"]["smoothing"]) == (0.5, 2)
        assert scene["clips"] == [{"normal": [0, -1, 0], "offset": 0}]
        assert scene["transfer"]["points"][1]["material"] == "metal"
        assert scene["transfer"]["points"][1]["opacity"] < 0.55
        first, *_, last = turn["interaction"]["keyframes"]
        assert (first["scene"], first["moving"], last["moving"]) == (scene, True, False)
        assert round(last["scene"]["camera"]["elevation_deg"]) == 12 + 10

        page.get_by_role("link", name="Scenes").first.click()
        assert_accessible(page)
        page.get_by_role("link", name="Cut").click()
        expect(page.get_by_label("Ambient")).to_have_value("0.5")
        expect(page.get_by_label("Smoothing")).to_have_value("2")
