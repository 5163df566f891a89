"""An ended phase's results change only by an amendment, and each version stays available."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from inference.errors import InputError
from studies.core.models import AuditEntry
from studies.datasets.arms import set_arm_role
from studies.datasets.models import Region, Stimulus, Subject
from studies.datasets.regions import add_ellipsoid, reclassify_region
from studies.datasets.services import delete_object
from studies.design import lifecycle
from studies.experiments.measurements import measure_case
from studies.results.exclusions import set_reader_exclusion
from studies.results.inputs import capture_inputs
from tests.support.forms import get_form_values, parse_forms
from tests.support.jobs import run_jobs
from tests.support.scripted_responses import (
    close_and_unblind,
    get_api_url,
    get_page_url,
    make_quality_answers,
    parse_csv_rows,
    simulate_reading,
)
from tests.support.studies import create_draft_study, make_block

EXPORTS = ["answers", "codebook", "imrmc", "marks", "truth", "measurements"]
TRUTH_TABLE = "case,truth,x_mm,y_mm,z_mm\nCase 01,1,8,8,8\nCase 03,0\nCase 04,0\nCase 05,0\n"


def get_outputs(client, phase, **query):
    """Return the results without their list of versions, and every CSV export."""
    run_jobs()
    results = client.get(get_api_url(phase), query).json()
    assert results["measurements"]
    del results["versions"]
    urls = {name: get_page_url(phase, "download", f"{name}.csv") for name in EXPORTS}
    return results | {
        f"{name}.csv": parse_csv_rows(client.get(url, query)) for name, url in urls.items()
    }


def get_pending_changes(client, phase, **query):
    return client.get(get_api_url(phase, "amendments"), query).json()["pending_changes"]


def post_amendment(client, phase, reason="Second review", **headers):
    url = get_api_url(phase, "amendments")
    return client.post(url, {"reason": reason}, "application/json", headers=headers)


def make_truth_file(case_2_row="Case 02,0"):
    return SimpleUploadedFile("truth.csv", (TRUTH_TABLE + case_2_row).encode())


def get_lesion(label="Case 01"):
    return Region.objects.get(case__label=label, kind="lesion")


CHANGES = {
    "Case 01: the lesion region “Node” was removed.": lambda dataset, user: delete_object(
        get_lesion(), user
    ),
    "Case 02: the lesion region “Node” was removed.": lambda dataset, user: reclassify_region(
        get_lesion("Case 02"), user, "other"
    ),
    "Case 05: the lesion region “Late” was added.": lambda dataset, user: add_ellipsoid(
        dataset.cases.last(), "Late", "lesion", (24, 32, 40), (5, 5, 5)
    ),
    "The reference arm changed from “reference” to “vhc”.": lambda dataset, user: set_arm_role(
        dataset, "reference", dataset.arms.get(name="vhc"), user
    ),
    "The reference arm changed from “reference” to none.": lambda dataset, user: delete_object(
        dataset.arms.get(name="reference"), user
    ),
    "Case 03: age (years) changed from none to 61.": lambda dataset, user: Subject.objects.filter(
        label="Case 03"
    ).update(age_years=61),
    "Case 01: measurements were removed": lambda dataset, user: Stimulus.objects.filter(
        case__label="Case 01"
    ).update(stale=True),
}


@pytest.mark.parametrize("description", CHANGES)
def test_a_dataset_change_needs_an_amendment_and_keeps_version_1(
    cast, pet_dataset, marked_phase, client, description
):
    close_and_unblind(cast, marked_phase)
    frozen = get_outputs(client, marked_phase)
    CHANGES[description](pet_dataset, cast.coordinator)
    assert get_outputs(client, marked_phase) == frozen
    [change] = get_pending_changes(client, marked_phase)
    assert change.startswith(description)

    assert post_amendment(client, marked_phase).json()["pending_changes"] == []
    assert get_outputs(client, marked_phase) | {"version": 1} != frozen
    assert get_outputs(client, marked_phase, version=1) == frozen


def test_the_page_and_the_report_list_an_amendment(cast, marked_phase, client):
    close_and_unblind(cast, marked_phase)
    assert "Nothing that these results depend on" in post_amendment(client, marked_phase).text
    delete_object(get_lesion(), cast.coordinator)
    assert post_amendment(client, marked_phase, " ").status_code == 400
    page = client.get(get_page_url(marked_phase))
    assert "1 later change is not in these frozen results" in page.text
    form = get_form_values(page, "edit_version") | {"reason": "Benign on <b>follow-up</b>"}
    assert client.post(get_page_url(marked_phase, "amendments"), form).status_code == 302

    report_url = get_page_url(marked_phase, "download", "report.html")
    for url in (get_page_url(marked_phase), report_url):
        text = client.get(url).text
        assert "with 1 amendment made after unblinding" in text.split("<table")[0]
        assert "“Node” was removed.</td><td>Benign on &lt;b&gt;follow-up" in text
        assert "2 diseased" in text
        earlier = client.get(url, {"version": 1})
        assert "version 2 has superseded" in earlier.text
        assert "3 diseased" in earlier.text
    assert "version-1" in earlier["Content-Disposition"]
    assert AuditEntry.objects.get(action="amended results").user == cast.statistician
    for url in (get_page_url(marked_phase), report_url, get_api_url(marked_phase)):
        assert client.get(url, {"version": 3}).status_code == 404


def test_an_amendment_is_refused_if_its_list_of_changes_is_stale(cast, marked_phase, client):
    close_and_unblind(cast, marked_phase)
    delete_object(get_lesion(), cast.coordinator)
    form = get_form_values(client.get(get_page_url(marked_phase)), "edit_version")
    etag = client.get(get_api_url(marked_phase, "amendments"))["ETag"]
    delete_object(get_lesion("Case 02"), cast.coordinator)
    page = client.post(get_page_url(marked_phase, "amendments"), form | {"reason": "Benign"})
    assert "Nothing was saved" in page.text
    assert post_amendment(client, marked_phase, **{"If-Match": etag}).status_code == 412
    assert len(get_pending_changes(client, marked_phase)) == 2


def test_pending_measurements_use_the_frozen_regions_and_reference(
    cast, pet_dataset, marked_phase, client
):
    measure_case(pet_dataset.cases.get(label="Case 02"))
    close_and_unblind(cast, marked_phase)
    assert client.get(get_api_url(marked_phase)).json()["measurements"] == []
    export_url = get_page_url(marked_phase, "download", "measurements.csv")
    assert client.get(export_url).status_code == 400

    delete_object(get_lesion(), cast.coordinator)
    reference_arm = pet_dataset.arms.get(name="reference")
    with pytest.raises(InputError, match="in use by a study"):
        delete_object(reference_arm, cast.coordinator)
    run_jobs()
    delete_object(reference_arm, cast.coordinator)
    measures = [
        row["measure"] for row in parse_csv_rows(client.get(export_url)) if row["arm"] == "vhc"
    ]
    assert (measures.count("SUVmax"), measures.count("PSNR")) == (3, 5)


def test_truth_exclusions_and_withdrawals_amend_only_their_own_input(cast, marked_phase, client):
    study, truth_url = marked_phase.study, get_api_url(marked_phase, "truth")
    lifecycle.close_study(cast.coordinator, study)
    delete_object(get_lesion(), cast.coordinator)
    lifecycle.withdraw_case(cast.coordinator, study, get_lesion("Case 03").case, "Motion")
    assert client.post(truth_url, {"table": make_truth_file()}).status_code == 204
    lifecycle.unblind_study(cast.coordinator, study)
    at_unblinding = get_outputs(client, marked_phase)

    assert "needs a reason" in client.post(truth_url, {"table": make_truth_file()}).text
    assert study.truth_tables.count() == 1
    client.post(truth_url, {"table": make_truth_file("Case 02,1,8,8,8"), "reason": "Histology"})
    set_reader_exclusion(cast.coordinator, marked_phase.readers.first(), "Test run", excluded=True)
    versions = client.get(get_api_url(marked_phase)).json()["versions"]
    assert [(version["changes"], version["after_unblinding"]) for version in versions] == [
        ([], False),
        (["Case 03 was withdrawn."], False),
        (["A truth table replaced the lesion regions as the truth."], False),
        (["The truth table was replaced. Cases that differ: Case 02."], True),
        (["R01 was excluded."], True),
    ]
    assert get_outputs(client, marked_phase, version=3) == at_unblinding
    assert len(get_pending_changes(client, marked_phase)) == 1


def test_a_stale_truth_upload_does_not_replace_a_newer_table(marked_phase, client):
    page = client.get(get_page_url(marked_phase))
    [form] = (values for path, values in parse_forms(page) if path.endswith("/truth/"))
    headers = {"If-Match": client.get(get_api_url(marked_phase))["ETag"]}
    url = get_page_url(marked_phase, "truth")
    assert client.post(url, form | {"table": make_truth_file()}).status_code == 302
    assert "Nothing was saved" in client.post(url, form | {"table": make_truth_file()}).text
    url = get_api_url(marked_phase, "truth")
    assert client.post(url, {"table": make_truth_file()}, headers=headers).status_code == 412
    assert marked_phase.study.truth_tables.count() == 1


def test_a_reopened_study_is_frozen_again_when_it_closes(cast, marked_phase, client):
    lifecycle.close_study(cast.coordinator, marked_phase.study)
    lifecycle.reopen_study(cast.coordinator, marked_phase.study)
    assert client.get(get_api_url(marked_phase)).json()["version"] is None
    assert "not frozen yet" in post_amendment(client, marked_phase).text
    delete_object(get_lesion(), cast.coordinator)
    close_and_unblind(cast, marked_phase)
    outputs = get_outputs(client, marked_phase)
    assert (outputs["version"], outputs["questions"][0]["analysis"]["n_diseased"]) == (1, 2)


def test_an_ended_pilot_ignores_a_later_withdrawal(cast, pet_dataset, client):
    study = create_draft_study(cast, make_block(pet_dataset))
    pilot = lifecycle.start_pilot(cast.coordinator, study)
    simulate_reading(pilot, 2, make_quality_answers)
    lifecycle.end_pilot(cast.coordinator, study)
    run_jobs()
    frozen = client.get(get_api_url(pilot)).json()
    lifecycle.withdraw_case(cast.coordinator, study, pet_dataset.cases.first(), "Motion")
    assert client.get(get_api_url(pilot)).json() == frozen
    assert get_pending_changes(client, pilot) == ["Case 01 was withdrawn."]


def test_a_study_without_readers_can_be_deleted_after_its_pilot(cast, pet_dataset):
    study = create_draft_study(cast, make_block(pet_dataset, arms=["standard", "vhc"]))
    lifecycle.start_pilot(cast.coordinator, study)
    lifecycle.end_pilot(cast.coordinator, study)
    lifecycle.delete_study(cast.coordinator, study)
    run_jobs()
    delete_object(pet_dataset, cast.coordinator)
    assert not Stimulus.objects.exists()


def test_two_liver_regions_of_an_upgraded_study_are_averaged_only_by_amendment(
    cast, marked_phase, client, monkeypatch
):
    def count_liver_rows(**query):
        rows = get_outputs(client, marked_phase, **query)["measurements.csv"]
        return sum(row["measure"] == "NSTD" and row["case"] == "Case 01" for row in rows)

    Region.objects.filter(pk=get_lesion().pk).update(kind="liver")
    upgraded_inputs = capture_inputs(marked_phase).model_copy(update={"averages_livers": False})
    with monkeypatch.context() as patch:
        patch.setattr("studies.results.versions.capture_inputs", lambda _: upgraded_inputs)
        close_and_unblind(cast, marked_phase)
    [change] = post_amendment(client, marked_phase).json()["versions"][1]["changes"]
    assert change == "Case 01: its liver regions are averaged, so that it counts once."
    assert (count_liver_rows(version=1), count_liver_rows(version=2)) == (4, 2)
