"""Forms and progress cards in a browser, on double clicks and after the session expires."""

from django.urls import reverse
from playwright.sync_api import expect

from studies.design import invitations
from studies.design.links import get_open_link_path
from studies.experiments.denoisers import get_pet_denoisers
from studies.experiments.denoising import denoise_dataset
from studies.experiments.models import GAUSSIAN_NAME
from tests.support.browser import sign_in
from tests.support.reader import submit_consent
from tests.support.scenes import store_ct_volume
from tests.support.studies import (
    create_draft_study,
    create_locked_phase,
    create_small_dataset,
    make_block,
)

# The last listener records whether the form would be submitted, and cancels the navigation.
INTERCEPT_SUBMISSIONS = """window.sent = [];
addEventListener("submit", (event) => {
    sent.push(!event.defaultPrevented);
    event.preventDefault();
})"""
RESTORE_FROM_CACHE = "dispatchEvent(new PageTransitionEvent('pageshow', {persisted: true}))"


def test_a_form_is_sent_once_and_only_when_confirmed(cast, live_server, page):
    study = create_draft_study(cast)
    page.add_init_script(
        f"if (location.pathname.includes('studies')) {{ {INTERCEPT_SUBMISSIONS} }}"
    )
    sign_in(page, live_server.url, cast.coordinator.email)
    page.goto(live_server.url + study.get_absolute_url())
    replies = [False, True, True]
    page.on("dialog", lambda dialog: dialog.accept() if replies.pop(0) else dialog.dismiss())
    delete = page.get_by_role("button", name="Delete")
    for _ in range(3):
        delete.press("Enter")
    page.evaluate(RESTORE_FROM_CACHE)
    delete.press("Enter")
    assert page.evaluate("sent") == [False, True, False, True]
    assert not replies


def test_double_click_on_open_link_consent_submits_once(cast, live_server, page):
    phase = create_locked_phase(cast, make_block(create_small_dataset(cast.project, cases=1)))
    invitations.set_open_link(cast.coordinator, phase, 5)
    page.add_init_script(INTERCEPT_SUBMISSIONS)
    page.goto(live_server.url + get_open_link_path(phase))
    submit_consent(page)
    page.get_by_role("button", name="Continue").dblclick()
    assert page.evaluate("sent") == [True, False, False]


def test_select_all_checks_every_option_and_requires_one(cast, live_server, page):
    store_ct_volume(cast.project)
    sign_in(page, live_server.url, cast.coordinator.email)
    page.goto(live_server.url + reverse("scenes:comparisons", args=[cast.project.pk]))
    select_all, volume = page.get_by_label("All of them"), page.locator("[name=volumes]")
    select_all.check()
    expect(volume).to_be_checked()
    assert select_all.evaluate("box => box.validity.valid")
    volume.uncheck()
    expect(select_all).not_to_be_checked()
    assert select_all.evaluate("box => box.validationMessage") == "Choose at least one."


def test_progress_card_redirects_to_sign_in_after_session_expires(cast, live_server, page):
    dataset = create_small_dataset(cast.project, cases=1)
    denoise_dataset(
        dataset, cast.coordinator, get_pet_denoisers(cast.project).get(name=GAUSSIAN_NAME)
    )
    sign_in(page, live_server.url, cast.coordinator.email)
    page.goto(live_server.url + (jobs := reverse("core:jobs", args=[cast.project.pk])))
    page.context.clear_cookies()
    expect(page.locator("[name=next]")).to_have_value(jobs)
