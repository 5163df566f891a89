from pathlib import Path

import pytest
from playwright.sync_api import expect

from inference.errors import InputError
from studies.design import library, question_types
from studies.design.lifecycle import lock_study
from studies.design.links import get_personal_path
from studies.design.models import Study
from studies.design.protocol import parse_protocol
from studies.design.question_types.registry import get_question_types
from studies.design.question_types.scale import ScaleQuestion
from tests.support.forms import get_form_values
from tests.support.jobs import run_jobs
from tests.support.reader_visits import ReaderClient
from tests.support.reading_factories import create_admitted_reader
from tests.support.scripted_responses import (
    close_and_unblind,
    get_api_url,
    get_case_number,
    get_page_url,
    parse_csv_rows,
)
from tests.support.studies import create_draft_study, create_locked_phase, make_block

TOY_DIRECTORY = Path(__file__).parent / "toy"
WIDGET_DIRECTORY = Path(__file__).parents[4] / "static/src/room/widgets"


@pytest.fixture
def toy_type(monkeypatch):
    """Make the module in `TOY_DIRECTORY` a member of the `question_types` package."""
    monkeypatch.setattr(question_types, "__path__", [*question_types.__path__, str(TOY_DIRECTORY)])
    get_question_types.cache_clear()
    yield
    get_question_types.cache_clear()


def parse_with_question(question):
    block = {"key": "main", "name": "Main", "questions": [question]}
    return parse_protocol({"title": "Study", "blocks": [block]})


def get_expected_count(case_number, arm):
    return case_number % 3 + (arm == "vhc")


def test_new_type_in_one_module_reaches_api_export_and_report(toy_type, cast, stills, client_of):
    client = client_of(cast.coordinator)
    study = create_draft_study(cast, make_block(stills, questions=[]))
    questions_url = f"/studies/{study.pk}/blocks/main/questions/"
    client.post(questions_url, {"chosen": "Lesion count"})
    form_values = get_form_values(client.get(f"{questions_url}count/"), "max_count")
    client.post(f"{questions_url}count/", form_values | {"max_count": 3})
    protocol = client.get(f"/api/studies/{study.pk}/").json()["protocol"]
    [question] = protocol["blocks"][0]["questions"]
    assert (question["kind"], question["max_count"]) == ("lesion_count", 3)
    assert protocol["primary"] == "count"

    phase = lock_study(cast.coordinator, Study.objects.get())
    run_jobs()
    for _ in range(2):
        reader_client = ReaderClient(create_admitted_reader(phase))
        screen = reader_client.get_state()["current"]
        assert [option["value"] for option in screen["items"][0]["options"]] == [0, 1, 2, 3]
        assert reader_client.submit_answer(screen["handle"], 4).status_code == 400
        for presentation in reader_client.reader.get_schedule():
            count = get_expected_count(get_case_number(presentation), presentation.left.arm)
            assert reader_client.submit_answer(presentation.pk, count).status_code == 200
    close_and_unblind(cast, phase)
    run_jobs()

    [result] = client.get(get_api_url(phase)).json()["questions"]
    [comparison] = result["analysis"]["comparisons"]
    assert (result["key"], comparison["arm"]) == ("count", "vhc")
    assert comparison["mean_difference"]["estimate"] == pytest.approx(1)

    rows = parse_csv_rows(client.get(get_page_url(phase, "download", "answers.csv")))
    assert len(rows) == 24
    assert [int(row["lesion_count"]) for row in rows] == [
        get_expected_count(int(row["case"].split()[-1]), row["arm"]) for row in rows
    ]
    codebook = parse_csv_rows(client.get(get_page_url(phase, "download", "codebook.csv")))
    assert ("column", "lesion_count") in {(row["what"], row["name"]) for row in codebook}

    report = client.get(get_page_url(phase, "download", "report.html")).text
    assert "How many lesions do you see? (primary endpoint)" in report
    assert "by a count from 0 to 3" in report


@pytest.mark.parametrize(
    ("fields", "expected_error"),
    [
        ({"kind": "lesion_count"}, "questions 1: Input tag 'lesion_count' .* 'scale'"),
        ({"kind": "scale"}, "questions 1, scale.labels: it is missing"),
        ({}, "questions 1: .*'kind'"),
    ],
)
def test_unknown_type_or_invalid_question_is_refused(fields, expected_error):
    with pytest.raises(InputError, match=expected_error):
        parse_with_question({"key": "count", "text": "Count"} | fields)


@pytest.mark.parametrize("question", library.LIBRARY.values(), ids=lambda question: question.key)
def test_question_keeps_all_its_fields_in_the_protocol_json(question):
    data = question.model_dump(mode="json")
    protocol = parse_with_question(data)
    assert protocol.blocks[0].questions == (question,)
    assert protocol.as_json()["blocks"][0]["questions"] == [data]


def test_every_type_names_a_widget_module():
    widgets = {question_type.widget for question_type in get_question_types().values()}
    assert widgets == {path.stem for path in WIDGET_DIRECTORY.glob("*.ts")}


@pytest.mark.django_db(transaction=True)
def test_unknown_widget_shows_an_error(cast, stills, live_server, page, monkeypatch):
    monkeypatch.setattr(ScaleQuestion, "widget", "slider")
    reader = create_admitted_reader(create_locked_phase(cast, make_block(stills)))
    page.goto(live_server.url + get_personal_path(reader))
    expect(page.locator("#card")).to_contain_text("no widget named “slider”")
    expect(page.locator("fieldset")).to_have_count(0)
