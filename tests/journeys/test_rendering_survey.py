"""The survey template through the pages. The test identifies each arm by its colour."""

from io import BytesIO
from random import Random

import av
import numpy as np
from PIL import Image

from tests.support import coordinator
from tests.support.importing import import_dataset
from tests.support.reader import start_reading, submit_answer, wait_for_screen
from tests.support.site import run_site

COLOURS = {
    "gaussian 1spp": (200, 0, 0),
    "net 1spp": (0, 200, 0),
    "gaussian 10spp": (200, 0, 200),
    "net 10spp": (200, 100, 0),
    "converged": (100, 0, 200),
    "gaussian video": (0, 0, 200),
    "net video": (100, 200, 0),
}
CASE_COUNT = 3
SIDE_PX = 128


def write_renderings(directory):
    for arm, colour in COLOURS.items():
        (directory / arm).mkdir(parents=True)
        for case in range(CASE_COUNT):
            picture = Image.new("RGB", (SIDE_PX, SIDE_PX), colour)
            picture.paste((255, 255, 255), (8 * case, 0, 8 * case + 8, 8))
            if "video" not in arm:
                picture.save(directory / arm / f"scene{case}.png")
                continue
            with av.open(directory / arm / f"scene{case}.mp4", "w") as video:
                stream = video.add_stream("libx264", 10, width=SIDE_PX, height=SIDE_PX)
                for frame in [*[av.VideoFrame.from_image(picture)] * 4, None]:
                    video.mux(stream.encode(frame))


def detect_arms_on_screen(page):
    """Return the arms in a screenshot, from left to right."""
    pixels = np.asarray(Image.open(BytesIO(page.screenshot())).convert("RGB"), int)[::4, ::4]
    columns = {
        arm: np.nonzero((np.abs(pixels - colour) < 30).all(axis=2))[1]
        for arm, colour in COLOURS.items()
    }
    visible_arms = [
        arm
        for arm, column_indices in columns.items()
        if len(column_indices) > (SIDE_PX / 4) ** 2 / 2
    ]
    return sorted(visible_arms, key=lambda arm: columns[arm].mean())


def answer_survey(page, link, reader):
    """Answer every screen at random, and return the export's expected cells for `reader`."""
    generator, expected, position = Random(reader), {}, 0
    start_reading(page, link)
    while wait_for_screen(page):
        position += 1
        arms, comment = detect_arms_on_screen(page), None
        if len(arms) == 1:
            key, comment = generator.randint(1, 3), f"Comment {position}, from {reader}"
            expected[reader, position, "preview"] = {"arm": arms[0], "score": str(key)}
            expected[reader, position, "comment"] = {"arm": arms[0], "text": comment}
        elif arms[1] == "converged":
            key, question = generator.randint(1, 5), f"confidence_{arms[0].split()[1]}"
            expected[reader, position, question] = {"arm": arms[0], "score": str(key)}
        else:
            key, question = generator.randint(1, 2), f"choice_{arms[0].split()[1]}"
            sides = {"arm_left": arms[0], "arm_right": arms[1], "chosen": arms[key - 1]}
            expected[reader, position, question] = sides
        submit_answer(page, str(key), comment)
    page.close()
    return expected


def test_every_answer_of_the_survey_is_under_the_arm_and_side_that_was_shown(tmp_path, new_page):
    write_renderings(tmp_path / "renderings")
    with run_site(tmp_path / "home") as url:
        page, expected = new_page(), {}
        coordinator.setup_site_with_project(page, url)
        import_dataset(page, tmp_path / "renderings")
        for number, link in enumerate(coordinator.open_study(page, "Rendering survey", 2), 1):
            expected |= answer_survey(new_page(), link, f"R{number:02}")
        coordinator.close_and_unblind(page)
        rows = coordinator.download_csv_rows(page, "CSV")

    exported = {(row["reader"], int(row["position"]), row["question"]): row for row in rows}
    assert len(rows) == len(expected) == 2 * CASE_COUNT * (2 + 2 + 2 * 2)
    assert {
        key: {column: exported[key][column] for column in cells} for key, cells in expected.items()
    } == expected
    lefts = [row["arm_left"].split()[0] for row in rows if row["chosen"]]
    assert lefts.count("net") == lefts.count("gaussian")
