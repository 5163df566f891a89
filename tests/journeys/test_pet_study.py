"""Import, denoise, read and analyse, through the pages of a real site with its workers."""

from collections import Counter, defaultdict
from random import Random

import numpy as np
import pytest
import SimpleITK
from playwright.sync_api import expect
from scipy import stats
from skimage.metrics import structural_similarity

from inference.volumes.body import compute_body_mask
from inference.volumes.files import write_volume
from inference.volumes.regions import make_ellipsoid_mask
from tests.support import coordinator
from tests.support.browser import assert_accessible
from tests.support.importing import import_dataset
from tests.support.reader import start_reading, submit_answer, wait_for_screen
from tests.support.site import run_site
from tests.support.users import PASSWORD
from training.simulation.patient import simulate_patient

PHANTOM_COUNT = 12


def score_screens(page, link, seed):
    """Score at random. Return each screen's key and screenshot size, which grows with noise."""
    generator, screens = Random(seed), []
    start_reading(page, link)
    while wait_for_screen(page):
        png_size = len(page.screenshot())
        screens.append((key := generator.randint(1, 5), png_size))
        submit_answer(page, str(key))
    page.close()
    return screens


def assert_export_matches_readings(rows, readings):
    assert len(rows) == sum(map(len, readings))
    png_sizes = defaultdict(dict)
    for row in rows:
        key, size = readings[int(row["reader"][1:]) - 1][int(row["position"]) - 1]
        assert int(row["score"]) == key
        png_sizes[row["reader"], row["case"]][row["arm"]] = size
    assert all(sizes["VHC"] < sizes["Standard"] for sizes in png_sizes.values())


def get_api_response(page, url, path):
    response = page.request.get(f"{url}/api/{path}")
    assert response.ok, response.text()
    return response


def invite_from_a_new_site(page, url, directory):
    """Return the readers' links and the clicks needed. Text is typed only into focused fields."""
    clicks = []

    def click_buttons(*names):
        for name in names:
            clicks.append(name)
            coordinator.click_control(page, name)

    def fill_focused_field(label, text):
        expect(page.get_by_label(label, exact=True)).to_be_focused()
        page.keyboard.insert_text(text)

    page.on("dialog", lambda dialog: (clicks.append(dialog.message), dialog.accept()))
    page.goto(url)
    account = {"Your name": "Admin", "Email": "admin@example.org", "Password": PASSWORD}
    for label, text in account.items():
        fill_focused_field(label, text)
        page.keyboard.press("Tab")
    click_buttons("Set up")
    fill_focused_field("Project name", "Denoising")
    click_buttons("Create project")
    clicks += ["Choose a folder", "the folder", "Upload", "the browser's consent to the upload"]
    import_dataset(page, directory)
    click_buttons("Denoise")
    expect(page.get_by_role("heading", name="New arm")).to_be_visible()
    click_buttons("Denoise")
    expect(page.get_by_text("Complete", exact=True)).to_be_visible(
        timeout=coordinator.WORKER_TIMEOUT_MS
    )
    click_buttons("Start a study", "Create study", "Lock study")
    fill_focused_field("Readers", "Reader 1\nReader 2")
    click_buttons("Add readers")
    clicks.append("Download links")
    return [
        row["link"] for row in coordinator.download_csv_rows(page, clicks[-1], "button")
    ], clicks


def test_the_whole_journey_on_a_real_scan_in_at_most_15_clicks(tmp_path, new_page, unpacked):
    directory = unpacked("data/pet/sts001_wholebody_fdg.tar.xz")
    with run_site(tmp_path) as url:
        page = new_page()
        links, clicks = invite_from_a_new_site(page, url, directory)
        assert len(clicks) <= 15, clicks
        assert len(links) == 2
        readings = [score_screens(new_page(), link, seed) for seed, link in enumerate(links)]
        coordinator.close_and_unblind(page)
        assert_export_matches_readings(coordinator.download_csv_rows(page, "CSV"), readings)
        measured = coordinator.download_csv_rows(page, "Measurements")
    values = {(row["arm"], row["lesion"], row["measure"]): float(row["value"]) for row in measured}
    assert values["Standard", "GTV Mass", "SUVmean"] == pytest.approx(2.555, abs=0.005)
    assert values["Standard", "GTV Mass", "SUVmax"] == pytest.approx(7.911, abs=0.005)


def write_phantoms(directory):
    directory.mkdir()

    for seed in range(PHANTOM_COUNT):
        patient = simulate_patient(seed, lesions=1)
        scan = patient.standard
        masks = {
            "lesion": patient.lesion_masks[0],
            "liver": make_ellipsoid_mask(scan, patient.liver_centre_mm, (16, 16, 15)),
        }
        write_volume(scan, directory / f"p{seed:02}.nii")
        for name, mask in masks.items():
            write_volume(
                scan.with_voxels(mask.astype(np.uint8)), directory / f"p{seed:02}_{name}.nii.gz"
            )
        yield scan, masks


def compute_expected_measurements(scan, masks, vhc):
    """Compute the measurements independently of the product, except for the body mask."""
    standard, body = scan.voxels_zyx.astype(float), compute_body_mask(scan)
    error, peak = np.sqrt(np.mean((vhc - standard)[body] ** 2)), standard[body].max()
    ssim = structural_similarity(vhc, standard, data_range=peak, full=True)[1]
    images = (standard, vhc)
    return {
        "Lesion SUVmean": [image[masks["lesion"]].mean() for image in images],
        "Lesion SUVmax": [image[masks["lesion"]].max() for image in images],
        "Liver NSTD": [stats.variation(image[masks["liver"]], ddof=1) for image in images],
        "NRMSE (%)": [100 * error / standard[body].mean()],
        "PSNR (dB)": [20 * np.log10(peak / error)],
        "SSIM": [ssim[body].mean()],
    }


def compute_exact_wilcoxon_p(differences):
    """Return the two-sided p-value by enumerating every assignment of signs."""
    nonzero = differences[differences != 0]
    ranks = stats.rankdata(np.abs(nonzero))
    signs = 1 - 2 * (np.arange(2 ** len(nonzero))[:, None] >> np.arange(len(nonzero)) & 1)
    return np.mean(np.abs(signs @ ranks) >= abs(np.sign(nonzero) @ ranks))


def test_the_same_journey_on_phantoms_gives_independently_computed_results(tmp_path, new_page):
    phantoms = {
        scan.voxels_zyx.tobytes(): (scan, masks) for scan, masks in write_phantoms(tmp_path / "in")
    }
    with run_site(tmp_path / "home") as url:
        page = new_page()
        coordinator.setup_site_with_project(page, url)
        import_dataset(page, tmp_path / "in")
        coordinator.denoise_dataset(page, "VHC")
        links = coordinator.open_study(page, "PET study", readers=2)
        readings = [score_screens(new_page(), link, seed) for seed, link in enumerate(links)]
        coordinator.close_and_unblind(page)
        expect(page.locator("main img").first).to_be_visible()
        assert_accessible(page)
        page_text, rows = (
            page.locator("main").inner_text(),
            coordinator.download_csv_rows(page, "CSV"),
        )
        results = get_api_response(page, url, f"results/{page.url.split('/')[4]}/").json()

        arms = {
            arm["id"]: arm["name"] for arm in get_api_response(page, url, "arms/").json()["results"]
        }
        volumes = defaultdict(dict)
        for stimulus in get_api_response(page, url, "stimuli/").json()["results"]:
            file = tmp_path / "volume.nii.gz"
            file.write_bytes(get_api_response(page, url, f"stimuli/{stimulus['id']}/file/").body())
            voxels = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(file))
            volumes[stimulus["case"]][arms[stimulus["arm"]]] = voxels

    assert_export_matches_readings(rows, readings)
    scores = defaultdict(list)
    for row in sorted(rows, key=lambda row: row["case"]):
        scores[row["reader"], row["arm"]].append(int(row["score"]))
    assert [len(arm_scores) for arm_scores in scores.values()] == [PHANTOM_COUNT] * 4
    analysis = results["questions"][0]["analysis"]
    summaries = {(entry["reader"], entry["arm"]): entry for entry in analysis["summaries"]}
    for key, arm_scores in scores.items():
        mean, sd = np.mean(arm_scores), np.std(arm_scores, ddof=1)
        assert (summaries[key]["mean"], summaries[key]["sd"]) == pytest.approx((mean, sd))
        assert summaries[key]["counts"] == [Counter(arm_scores)[score] for score in range(1, 6)]
        assert f"{mean:.2f} ± {sd:.2f}" in page_text
    for reader in ("R01", "R02"):
        p = compute_exact_wilcoxon_p(np.subtract(scores[reader, "VHC"], scores[reader, "Standard"]))
        reported = analysis["comparisons"][0]["wilcoxon"][reader]["drop_zeros"]["p_exact"]
        assert reported == pytest.approx(p)

    expected_measurements = [
        compute_expected_measurements(
            *phantoms[case["Standard"].tobytes()], case["VHC"].astype(float)
        )
        for case in volumes.values()
    ]
    [block] = results["measurements"]
    tables = {entry["measure"]: entry for entry in block["similarity"] + block["uptake"]}
    for name in expected_measurements[0]:
        values = np.array([case[name] for case in expected_measurements])
        vhc = next(entry for entry in tables[name]["summaries"] if entry["arm"] == "VHC")
        expected = (PHANTOM_COUNT, values[:, -1].mean(), values[:, -1].std(ddof=1))
        assert (vhc["n"], vhc["mean"], vhc["sd"]) == pytest.approx(expected, rel=1e-3), name
        if values.shape[1] == 2:
            test, reported = stats.ttest_rel(*values.T[::-1]), tables[name]["comparisons"][0]
            actual = (reported["paired_t"]["t"], reported["paired_t"]["p"])
            assert actual == pytest.approx((test.statistic, test.pvalue), rel=1e-3), name
