from playwright.sync_api import expect

from studies.design.models import Study
from tests.support.browser import assert_accessible, sign_in
from tests.support.studies import create_small_dataset


def click_and_check_accessibility(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).first.click()
    page.wait_for_load_state()
    assert_accessible(page)


def test_a_coordinator_builds_locks_and_amends_a_study_of_their_own(cast, live_server, page):
    create_small_dataset(
        cast.project, name="Renders", kind="still", arms=["noisy", "blur", "net", "true"]
    )
    create_small_dataset(cast.project, name="Scans")
    page.on("dialog", lambda dialog: dialog.accept())
    sign_in(page, live_server.url, cast.coordinator.email)
    page.goto(f"{live_server.url}/projects/{cast.project.pk}/studies/")
    page.get_by_label("Empty study").check()
    click_and_check_accessibility(page, "Create study")
    expect(page.get_by_text("The study has no block yet")).to_be_visible()

    click_and_check_accessibility(page, "Add a block")
    page.get_by_label("Dataset").select_option("Renders")
    page.get_by_label("Shows").select_option("Stills")
    page.get_by_label("Layout").select_option("In pairs")
    for arm in ("blur", "net"):
        page.get_by_role("checkbox", name=arm, exact=True).check()
    page.get_by_label("Baseline").select_option("net")
    page.get_by_label("Reference").select_option("true")
    page.get_by_label("Window from").fill("1")
    click_and_check_accessibility(page, "Save")
    expect(page.get_by_text("Give both ends of the window")).to_be_visible()
    page.get_by_label("Window from").fill("")
    click_and_check_accessibility(page, "Save")
    page.get_by_label("Forced choice: fidelity").check()
    page.get_by_label("Free text").check()
    page.get_by_label("Anatomical landmarks").fill("Vertebral body\n\n椎弓根\n")
    click_and_check_accessibility(page, "Add")

    click_and_check_accessibility(page, "How well can you see: Vertebral body?", "link")
    page.get_by_label("Answers").fill("No\nPartly\nYes")
    click_and_check_accessibility(page, "Save")
    click_and_check_accessibility(page, "Comments (optional)", "link")
    click_and_check_accessibility(page, "Remove")
    click_and_check_accessibility(page, "Edit settings", "link")
    page.get_by_label("Seed").fill("42")
    click_and_check_accessibility(page, "Save")
    expect(page.get_by_text("4 screens in 1 sitting")).to_be_visible()
    click_and_check_accessibility(page, "Lock study")
    click_and_check_accessibility(page, "Make an open link")
    expect(page.get_by_label("Open link")).to_be_visible()

    click_and_check_accessibility(page, "Design", "link")
    click_and_check_accessibility(page, "Amend", "link")
    page.get_by_label("Block 1: instructions").fill("Look closely.")
    page.get_by_label("Reason", exact=True).fill("Readers asked")
    click_and_check_accessibility(page, "Save")
    click_and_check_accessibility(page, "Withdraw a case", "link")
    page.get_by_label("Case").select_option("Case 02")
    page.get_by_label("Reason").fill("Cropped")
    click_and_check_accessibility(page, "Withdraw")
    expect(page.get_by_text("3 screens in 1 sitting")).to_be_visible()

    protocol = Study.objects.get().protocol
    [block] = protocol.blocks
    assert (block.dataset, block.kind, block.layout) == ("Renders", "still", "pair")
    assert (block.arms, block.reference, block.instructions) == (
        ("net", "blur"),
        "true",
        "Look closely.",
    )
    assert [question.key for question in block.questions] == ["fidelity", "vertebral_body", "item"]
    assert block.questions[1].labels == ("No", "Partly", "Yes")
    assert (protocol.seed, protocol.primary, protocol.consent_version) == (42, "fidelity", 1)
