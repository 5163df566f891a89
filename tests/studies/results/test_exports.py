import io
from datetime import UTC, datetime, timedelta

import openpyxl
import pytest

from studies.analysis.services import analyse_table
from studies.core.models import AuditEntry
from studies.design import library
from studies.design.lifecycle import withdraw_case
from studies.design.models import Identity, Presentation
from studies.reading.submissions import Answer
from studies.statistics.base import AnalysisOptions
from tests.support.scripted_responses import (
    close_and_unblind,
    compute_score,
    get_api_url,
    get_case_number,
    get_page_url,
    parse_csv_rows,
    simulate_reading,
)
from tests.support.studies import create_locked_phase, create_small_dataset, make_block

COMMENT = '=HYPERLINK("x"),\n@home'


@pytest.fixture
def phase(cast):
    dataset = create_small_dataset(cast.project, cases=6, kind="still")
    questions = [library.QUALITY, library.PREFERENCE, library.COMMENT]
    phase = create_locked_phase(
        cast, make_block(dataset, layout="pair", questions=questions, repeats=1)
    )

    def get_answers(screen):
        if screen.reader.number == 3 and screen.position > 4:
            return None
        left, right = compute_score(screen), compute_score(screen, screen.right.arm)
        return [
            Answer(question="quality", side="left", value=left),
            Answer(question="quality", side="right", value=right),
            Answer(question="preference", value="left" if left > right else "right"),
            *[Answer(question="comment", value=COMMENT)] * (get_case_number(screen) == 2),
        ]

    simulate_reading(phase, 3, get_answers)
    return phase


def download_export(client, phase, name="answers.csv"):
    return client.get(get_page_url(phase, "download", name))


def test_there_is_a_row_for_each_scheduled_answer_under_its_arm_and_side(cast, phase, client):
    close_and_unblind(cast, phase)
    rows = parse_csv_rows(download_export(client, phase))
    assert len(rows) == 4 * Presentation.objects.count()
    screens = {(s.reader.label, str(s.position)): s for s in Presentation.objects.all()}
    for row in rows:
        screen = screens[row["reader"], row["position"]]
        arms = {"left": screen.left.arm, "right": screen.right.arm}
        assert (row["case"], row["repeat"]) == (screen.case.label, str(int(screen.repeat)))
        assert (row["arm_left"], row["arm_right"], row["arm"]) == (
            *arms.values(),
            arms.get(row["side"], ""),
        )
        if not screen.completed_at:
            assert (row["missing"], row["score"], row["time"]) == ("not read", "", "")
            continue
        assert abs(datetime.fromisoformat(row["time"]) - datetime.now(UTC)) < timedelta(minutes=9)
        assert (row["revision"], row["active_s"]) == ("1", "1.5")
        if row["question"] == "quality":
            assert row["score"] == str(compute_score(screen, row["arm"]))
            assert row["label"] == library.QUALITY.labels[int(row["score"]) - 1]
        elif row["question"] == "preference":
            assert compute_score(screen, row["chosen"]) == max(
                compute_score(screen, a) for a in arms.values()
            )
        else:
            assert (row["text"], row["missing"]) in (("'" + COMMENT, ""), ("", "left blank"))
    assert (
        client.get(get_api_url(phase, "export"), HTTP_ACCEPT="text/csv").content
        == download_export(client, phase).content
    )


def test_analysing_the_export_gives_the_pages_results(cast, phase, client):
    withdraw_case(cast.coordinator, phase.study, phase.stimuli.first().case, "Motion")
    close_and_unblind(cast, phase)
    page_analyses = [
        question["analysis"] for question in client.get(get_api_url(phase)).json()["questions"][:2]
    ]
    for name in ("answers.csv", "answers.xlsx"):
        options = AnalysisOptions(scale=(1, 5))
        reanalysed = analyse_table(download_export(client, phase, name).content, options).analyses
        for part, expected in zip(reanalysed[::-1], page_analyses, strict=True):
            assert part.model_dump(mode="json") | {"question": expected["question"]} == expected


def test_with_three_arms_the_export_gives_the_pages_comparisons(cast, client):
    arms = ("standard", "vhc", "blur")
    dataset = create_small_dataset(cast.project, cases=6, kind="still", arms=arms)
    questions = [library.QUALITY, library.PREFERENCE]
    phase = create_locked_phase(
        cast, make_block(dataset, layout="pair", questions=questions), seed=2
    )

    def get_answers(screen):
        choice = "left" if (screen.position + screen.reader.number) % 3 else "right"
        return [Answer(question="preference", value=choice)] + [
            Answer(
                question="quality",
                side=side,
                value=compute_score(screen, getattr(screen, side).arm),
            )
            for side in ("left", "right")
        ]

    simulate_reading(phase, 3, get_answers)
    close_and_unblind(cast, phase)
    pages = [
        question["analysis"] for question in client.get(get_api_url(phase)).json()["questions"]
    ]
    options = AnalysisOptions(scale=(1, 5))
    reanalysed = analyse_table(download_export(client, phase).content, options).model_dump(
        mode="json"
    )
    for page, reanalysis in zip(pages, reanalysed["analyses"][::-1], strict=True):
        assert (reanalysis["arms"], reanalysis["comparisons"]) == (list(arms), page["comparisons"])


def test_arms_are_coded_until_unblinding_and_the_codebook_then_gives_the_key(cast, phase, client):
    files = [
        download_export(client, phase, name)
        for name in ("answers.csv", "imrmc.csv", "codebook.csv")
    ]
    book = openpyxl.load_workbook(
        io.BytesIO(download_export(client, phase, "answers.xlsx").content)
    )
    texts = [file.text for file in files] + [str(list(sheet.values)) for sheet in book]
    assert not any("vhc" in text or "standard" in text for text in texts)
    coded = parse_csv_rows(files[0])
    assert {row["case"] + row["arm_left"] for row in coded if row["missing"] == "not read"} == {""}
    close_and_unblind(cast, phase)
    codebook = parse_csv_rows(download_export(client, phase, "codebook.csv"))
    key = {row["value"]: row["meaning"] for row in codebook if row["what"] == "arm code"}
    assert [row["name"] for row in codebook if row["what"] == "column"] == list(coded[0])
    for before, after in zip(coded, parse_csv_rows(download_export(client, phase)), strict=True):
        if not before["missing"]:
            assert [key.get(before[c], "") for c in ("arm", "chosen")] == [
                after["arm"],
                after["chosen"],
            ]


def test_a_comment_stays_text_in_the_workbook(phase, client):
    sheet = openpyxl.load_workbook(
        io.BytesIO(download_export(client, phase, "answers.xlsx").content)
    )["Answers"]
    comments = [cell for row in sheet for cell in row if cell.value == COMMENT]
    assert {cell.data_type for cell in comments} == {"s"}


def test_imrmc_gets_one_score_for_each_reader_case_and_arm(cast, phase, client):
    close_and_unblind(cast, phase)
    response = download_export(client, phase, "imrmc.csv")
    assert response.content.startswith(b"readerID,caseID,modalityID,score\r\n")
    read_once = Presentation.objects.filter(repeat=False).exclude(completed_at=None)
    assert {tuple(row.values()) for row in parse_csv_rows(response)} == {
        (screen.reader.label, screen.case.label, arm, str(compute_score(screen, arm)))
        for screen in read_once
        for arm in ("standard", "vhc")
    }
    assert (
        client.get(
            get_api_url(phase, "export"), {"file": "imrmc.csv", "question": "comment"}
        ).status_code
        == 400
    )


def test_each_export_is_logged(cast, phase, client):
    download_export(client, phase)
    client.get(get_api_url(phase, "export"), {"file": "codebook.csv"})
    entries = AuditEntry.objects.filter(action="exported results", user=cast.statistician)
    assert {(e.details["file"], e.details["coded"]) for e in entries} == {
        ("answers.csv", True),
        ("codebook.csv", True),
    }


def test_a_member_who_also_reads_cannot_export_while_the_study_is_open(cast, phase, client):
    Identity.objects.create(reader=phase.readers.first(), email=cast.statistician.email.upper())
    assert download_export(client, phase).status_code == 400
    close_and_unblind(cast, phase)
    assert download_export(client, phase).status_code == 200
