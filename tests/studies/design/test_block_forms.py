import pytest

from inference.errors import InputError
from studies.datasets.store import load_still, store_still
from studies.design import editing, library, lifecycle
from studies.design.enrolment import enrol_readers
from studies.design.models import Study
from studies.reading.submissions import Answer, save_answers
from tests.support.forms import get_form_values
from tests.support.jobs import run_jobs
from tests.support.studies import create_draft_study, make_block

SINGLE_CHOICE = library.LIBRARY["Single choice"]


def submit_form(client, url, **changes):
    """Load the form at `url`, and post its initial values with `changes`."""
    return client.post(url, get_form_values(client.get(url), next(iter(changes))) | changes)


def test_scale_keeps_points_that_share_a_label(cast, stills, client_of):
    study, client = create_draft_study(cast, make_block(stills)), client_of(cast.coordinator)
    url = f"/studies/{study.pk}/blocks/main/questions/quality/"
    submit_form(client, url, labels="Poor\r\n-\r\n-\r\n-\r\nExcellent\r\n")
    phase = lifecycle.lock_study(cast.coordinator, study)
    assert phase.protocol.blocks[0].questions[0].labels == ("Poor", "-", "-", "-", "Excellent")

    run_jobs()
    for presentation in enrol_readers(phase)[0].get_schedule():
        value = {"standard": 2, "vhc": 4}[presentation.left.arm]
        save_answers(presentation, [Answer(question="quality", value=value)])
    lifecycle.close_study(cast.coordinator, study)
    lifecycle.unblind_study(cast.coordinator, study)
    run_jobs()
    assert "5 = “Excellent”" in client.get(f"/studies/{study.pk}/results/").text


@pytest.mark.parametrize(
    ("question", "labels", "expected_error"),
    [
        (library.QUALITY, "Poor\n\n\n\nExcellent", "Line 2 is empty"),
        (library.QUALITY, "\n".join("-" * 10), "2 to 9 lines, not 10"),
        (SINGLE_CHOICE, "Yes\nNo\nYes", "“Yes” is listed more than once"),
    ],
)
def test_ambiguous_answers_are_refused(cast, stills, client_of, question, labels, expected_error):
    study = create_draft_study(cast, make_block(stills, questions=[question]))
    url = f"/studies/{study.pk}/blocks/main/questions/{question.key}/"
    response = submit_form(client_of(cast.coordinator), url, labels=labels)
    assert expected_error in response.context["form"].errors["labels"][0]


@pytest.mark.parametrize(
    ("field", "value", "expected_error"),
    [("reference", "vhc", "“vhc” is under test"), ("baseline", "", "as the baseline")],
)
def test_block_form_validates_arm_roles(cast, stills, client_of, field, value, expected_error):
    study = create_draft_study(cast, make_block(stills))
    url = f"/studies/{study.pk}/blocks/main/"
    response = submit_form(client_of(cast.coordinator), url, **{field: value})
    assert expected_error in response.context["form"].errors[field][0]
    assert Study.objects.get().draft == study.draft


@pytest.mark.parametrize(
    ("fields", "expected_error"),
    [
        ({"reference": "vhc"}, "cannot also be the labelled reference"),
        ({"questions": [dict(SINGLE_CHOICE) | {"labels": ["A", "A"]}]}, "“A” more than once"),
    ],
)
def test_imported_protocol_is_validated_before_reading(cast, stills, fields, expected_error):
    study = create_draft_study(cast, make_block(stills, **fields))
    for start_phase in (lifecycle.start_pilot, lifecycle.lock_study):
        with pytest.raises(InputError, match=expected_error):
            start_phase(cast.coordinator, study)


def test_copy_of_an_arm_under_test_is_refused_as_reference(cast, stills):
    standard, vhc = stills.arms.all()
    case = stills.cases.first()
    store_still(case, vhc, load_still(case.stimuli.get(arm=standard)), {})
    study = create_draft_study(cast, make_block(stills, arms=["vhc"], reference="standard"))
    with pytest.raises(InputError, match="Case 01 in vhc is identical to its labelled reference"):
        lifecycle.lock_study(cast.coordinator, study)


def test_removed_primary_endpoint_is_not_replaced_by_order(cast, stills):
    questions = [library.QUALITY, library.CONFIDENCE, library.PREVIEW]
    protocol = create_draft_study(cast, make_block(stills, questions=questions)).protocol
    assert editing.update_question(protocol, "main", "quality", None).primary is None
