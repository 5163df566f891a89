import pytest

from studies.analysis.services import analyse_table
from studies.core.models import AuditEntry
from studies.design.enrolment import enrol_readers
from studies.design.lifecycle import end_pilot, start_pilot
from studies.reading.models import Response
from studies.statistics.base import AnalysisOptions
from tests.support.scripted_responses import (
    close_and_unblind,
    get_api_url,
    get_page_url,
    make_quality_answers,
    parse_csv_rows,
    simulate_reading,
)
from tests.support.studies import (
    create_draft_study,
    create_locked_phase,
    create_small_dataset,
    make_block,
)


@pytest.fixture
def dataset(cast):
    return create_small_dataset(cast.project, cases=5, kind="still")


@pytest.fixture
def phase(cast, dataset):
    phase = create_locked_phase(cast, make_block(dataset, repeats=1))
    simulate_reading(phase, 4, make_quality_answers)
    return phase


def post_exclusion(client, phase, number, reason="Test run", **extra_fields):
    body = {"reader": phase.readers.get(number=number).pk, "reason": reason, **extra_fields}
    return client.post(get_api_url(phase, "exclusions"), body, "application/json")


def get_analysis(client, phase):
    return client.get(get_api_url(phase)).json()["questions"][0]["analysis"]


def test_an_excluded_reader_changes_no_number_and_stays_in_the_export(cast, dataset, phase, client):
    without = create_locked_phase(cast, make_block(dataset, repeats=1))
    simulate_reading(without, 3, make_quality_answers)
    close_and_unblind(cast, without)
    assert post_exclusion(client, phase, 4).status_code == 204
    close_and_unblind(cast, phase)
    assert (expected := get_analysis(client, without)) == get_analysis(client, phase)

    export = client.get(get_page_url(phase, "download", "answers.csv"))
    marked = [row for row in parse_csv_rows(export) if row["excluded"]]
    assert len(marked) == 11
    assert {(row["reader"], row["excluded"], row["missing"]) for row in marked} == {
        ("R04", "excluded reader", "")
    }
    [reanalysed] = analyse_table(
        export.content, AnalysisOptions(reference="standard", scale=(1, 5))
    ).analyses
    assert reanalysed.model_dump(mode="json") | {"question": expected["question"]} == expected
    assert "R04" not in client.get(get_page_url(phase, "download", "imrmc.csv")).text
    codebook = client.get(get_page_url(phase, "download", "codebook.csv")).text
    assert "reader,R04,excluded before unblinding,Test run" in codebook

    results = client.get(get_api_url(phase)).json()
    flow, reader = results["flow"], results["readers"][3]
    assert (flow["readers_finished"], flow["readers_excluded"], flow["analysed"]) == (4, 1, 30)
    assert sum(list(flow.values())[-8:]) == flow["answers_scheduled"] == 44
    assert (reader["excluded"], reader["screens_read"]) == (True, 11)


def test_every_decision_is_logged_and_reported_with_its_timing(cast, phase, client):
    post_exclusion(client, phase, 1, "Left the <b>study</b>")
    post_exclusion(client, phase, 2, "Failed the checks")
    close_and_unblind(cast, phase)
    for number, excluded in ((2, "false"), (3, "true")):
        form = {"reader": phase.readers.get(number=number).pk, "reason": "Second thoughts"}
        client.post(get_page_url(phase, "exclusions"), form | {"excluded": excluded})
    assert {summary["reader"] for summary in get_analysis(client, phase)["summaries"]} == {
        "R02",
        "R04",
    }
    for url in (get_page_url(phase), get_page_url(phase, "download", "report.html")):
        text = client.get(url).text
        assert (
            "1 reader (R01) was excluded before unblinding. 1 reader (R02) was reinstated after "
            "unblinding. 1 reader (R03) was excluded after unblinding."
        ) in text.split("<table")[0]
        for reason in ("Left the &lt;b&gt;study", "Failed the checks", "Second thoughts"):
            assert reason in text
    logged = AuditEntry.objects.filter(user=cast.statistician, action__endswith=" reader")
    assert {(e.action, e.details["reader"], e.details["after_unblinding"]) for e in logged} == {
        ("excluded reader", "R01", False),
        ("excluded reader", "R02", False),
        ("reinstated reader", "R02", True),
        ("excluded reader", "R03", True),
    }
    assert Response.objects.count() == 44


def test_a_decision_needs_a_reason_a_change_and_a_reader_of_the_study(cast, dataset, phase, client):
    assert post_exclusion(client, phase, 1, " ").status_code == 400
    assert "R01 is not excluded" in post_exclusion(client, phase, 1, excluded=False).text
    [other_reader] = enrol_readers(create_locked_phase(cast, make_block(dataset)))
    assert post_exclusion(client, phase, 1, reader=other_reader.pk).status_code == 404
    page = client.post(get_page_url(phase, "exclusions"), {"reader": other_reader.pk}, follow=True)
    assert "Reason: This field is required." in page.text
    assert client.get(get_api_url(phase)).json()["exclusions"] == []


def test_with_every_reader_excluded_the_results_say_so(cast, phase, client):
    for number in range(1, 5):
        post_exclusion(client, phase, number)
    close_and_unblind(cast, phase)
    assert "Nobody who is analysed answered" in client.get(get_page_url(phase)).text
    assert len(parse_csv_rows(client.get(get_page_url(phase, "download", "answers.csv")))) == 44
    assert parse_csv_rows(client.get(get_page_url(phase, "download", "imrmc.csv"))) == []


def test_a_second_pilot_does_not_make_the_first_one_blind_again(cast, dataset, client):
    first = start_pilot(cast.coordinator, create_draft_study(cast, make_block(dataset)))
    [reader] = enrol_readers(first)
    end_pilot(cast.coordinator, first.study)
    start_pilot(cast.coordinator, first.study)
    assert post_exclusion(client, first, 1).status_code == 204
    assert reader.exclusions.get().after_unblinding
