import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.support import browser
from tests.support.commands import build_user_environment
from tests.support.plot_pages import assert_page_rendered
from tests.support.requirements import REPOSITORY_ROOT
from tests.support.site import run_site

SETUP_SCRIPT = """
from readroom.bootstrap import setup_django
setup_django()
from studies.datasets.services import create_dataset
from studies.experiments.runs import start_training
from tests.support.paired_cases import add_paired_case
from tests.support.users import create_project_users

project = create_project_users().project
dataset = create_dataset(project, None, "Pairs")
for seed in range(2):
    add_paired_case(dataset, seed)
low, high = dataset.arms.all()
for name, epochs in (("Endless", 1_000_000), ("Short", 2)):
    run = start_training(
        project, None, name=name, source="pairs", inputs=[low], target=high, folds=2
    )
    recipe = run.config["recipe"]
    recipe["network"]["options"] = {"widths": [8, 8]}
    recipe["patch_zyx"] = [16, 16, 16]
    recipe["settings"] |= {"epochs": epochs, "steps_per_epoch": 20 if name == "Endless" else 3}
    run.save()
    print(run.get_absolute_url())
"""


@pytest.mark.slow
def test_run_page_shows_live_loss_and_resulting_denoiser(page, tmp_path):
    setup = subprocess.run(
        [sys.executable, "-c", SETUP_SCRIPT],
        env=build_user_environment(READROOM_HOME=tmp_path),
        cwd=REPOSITORY_ROOT,
        capture_output=True,
        text=True,
    )
    assert setup.returncode == 0, setup.stderr
    endless, short = setup.stdout.split()
    long_timeout = {"timeout": 300_000}
    with run_site(tmp_path) as url:
        browser.sign_in(page, url, "coordinator@example.org")
        page.goto(url + endless)
        loss = page.get_by_role("img", name="Loss after each epoch")
        expect(loss).to_be_visible(**long_timeout)
        expect(page.get_by_role("img", name="Sample patch")).to_be_visible()
        expect(loss).not_to_have_attribute("src", loss.get_attribute("src"), **long_timeout)
        # A click could fall between two swaps of the job's card.
        page.evaluate("document.querySelector('.job form').submit()")
        expect(page.get_by_text("Cancelled")).to_be_visible()

        page.goto(url + short)
        expect(page.get_by_role("button", name="Use the denoiser")).to_be_visible(**long_timeout)
        expect(page.get_by_role("heading", name="Cross-validation: Lesion SUVmax")).to_be_visible()
        assert_page_rendered(page)
