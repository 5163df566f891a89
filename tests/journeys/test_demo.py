"""`readroom demo`, as installed from the package rather than run from the checkout."""

import re
import site
import subprocess
import sys
import venv

import pytest
from playwright.sync_api import expect

from tests.support.coordinator import WORKER_TIMEOUT_MS
from tests.support.reader import start_reading, submit_answer
from tests.support.requirements import REPOSITORY_ROOT, require_program, require_test_data
from tests.support.site import run_site, wait_until


def wait_for_printed_value(home, label):
    def find_value():
        return re.search(rf"{label}: +(\S+)", (home / "output.log").read_text())

    return wait_until(find_value, 900, label)[1]


def install_in_venv(directory, requirement):
    """Install `requirement` in a new venv that shares this one's dependencies; return argv."""
    venv.create(directory)
    python = directory / "bin/python"
    pip = [sys.executable, "-m", "pip", "--python", python]
    subprocess.run([*pip, "install", "--quiet", "--no-deps", requirement], check=True)
    [packages] = directory.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text("\n".join(site.getsitepackages()))
    print_module_paths = [python, "-P", "-c", "import readroom, studies; print(readroom, studies)"]
    assert str(REPOSITORY_ROOT) not in subprocess.check_output(print_module_paths, text=True)
    return [directory / "bin/readroom"]


def check_pet_studies(home, new_page):
    reader = new_page()
    start_reading(reader, wait_for_printed_value(home, "Read PET scans"))
    submit_answer(reader, "4")
    reader.close()
    page = new_page()
    page.goto(wait_for_printed_value(home, "Finished study"))
    page.get_by_label("Email").fill(wait_for_printed_value(home, "Email"))
    page.get_by_label("Password").fill(wait_for_printed_value(home, "Password"))
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_text("Simulated R01").filter(visible=True).first).to_be_visible()
    expect(page.get_by_role("button", name="Download report")).to_be_visible()
    return page


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """pip builds it from the committed files, as for `pip install git+file://…`."""
    require_program("npm")
    directory = tmp_path_factory.mktemp("wheel")
    build = [
        "wheel",
        "--quiet",
        "--no-deps",
        "--wheel-dir",
        directory,
        f"git+{REPOSITORY_ROOT.as_uri()}",
    ]
    subprocess.run([sys.executable, "-m", "pip", *build], check=True)
    return next(directory.glob("readroom-*.whl"))


@pytest.mark.slow
def test_the_demo_serves_both_studies_and_a_finished_one(wheel, tmp_path, new_page):
    home, command = tmp_path / "home", install_in_venv(tmp_path / "venv", wheel)
    with run_site(home, "demo", "--no-browser", launcher=command):
        page = check_pet_studies(home, new_page)
        survey = new_page()
        start_reading(survey, wait_for_printed_value(home, "Read renderings"))
        submit_answer(survey, "1")
        page.goto(wait_for_printed_value(home, "Live view"))
        expect(page.locator("#status")).to_contain_text("SPP", timeout=WORKER_TIMEOUT_MS)
        page.get_by_role("link", name="Jobs").click()
        expect(page.locator(".job[data-state=done]").first).to_be_visible()
        expect(page.locator(".job[data-state=failed]")).to_have_count(0)
    assert "Traceback" not in (home / "output.log").read_text()


@pytest.mark.slow
def test_the_demo_takes_your_own_scans_and_starts_again(wheel, tmp_path, new_page):
    home, command = tmp_path / "home", install_in_venv(tmp_path / "venv", wheel)
    scan, links = require_test_data("data/pet/sts001_wholebody_fdg.tar.xz"), []
    for is_first in (True, False):
        with run_site(home, "demo", "--no-browser", "--data", scan, launcher=command):
            links.append(wait_for_printed_value(home, "Read PET scans").partition("/r/")[2])
            if is_first:
                check_pet_studies(home, new_page).close()
        (home / "output.log").unlink()
    assert links[0] == links[1]
