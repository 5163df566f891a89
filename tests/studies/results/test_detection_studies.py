import numpy as np
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from studies.analysis.services import analyse_table
from studies.datasets.models import Stimulus
from studies.datasets.regions import add_ellipsoid
from studies.design.editing import set_block
from studies.design.lesion_matching import TruthLesion, match_points_to_lesions
from studies.design.lifecycle import lock_study, start_pilot, update_draft
from studies.design.question_types.marks import MarksQuestion
from studies.design.question_types.scale import ScaleQuestion
from studies.reading.answer_validation import AnswerValidator
from studies.reading.submissions import Answer
from studies.results.truth import upload_truth
from studies.statistics.base import AnalysisOptions
from tests.support.scripted_responses import (
    close_and_unblind,
    get_api_url,
    get_case_number,
    get_page_url,
    parse_csv_rows,
    simulate_reading,
)
from tests.support.studies import (
    create_draft_study,
    create_locked_phase,
    create_small_dataset,
    make_block,
)

LABELS = ("Low", "Middle", "High")
LESION_MM, NEAR_MM, FAR_MM = (8, 8, 8), (12, 8, 8), (24, 32, 40)


@pytest.fixture
def phase(cast):
    """Cases 1 and 2 of 4 have a lesion. It is marked in vhc; in standard, the mark is far off."""
    dataset = create_small_dataset(cast.project)
    for case in dataset.cases.all()[:2]:
        add_ellipsoid(case, "Node", "lesion", LESION_MM, (3, 3, 3))
    questions = [
        MarksQuestion(key="marks", text="Mark", labels=LABELS, tolerance_mm=6),
        ScaleQuestion(key="suspicion", text="Suspicion", labels=LABELS, detection=True),
    ]
    phase = create_locked_phase(cast, make_block(dataset, questions=questions, repeats=2))

    def get_answers(screen):
        if (screen.reader.number, get_case_number(screen)) == (2, 1):
            return None
        is_diseased, is_denoised = get_case_number(screen) <= 2, screen.left.arm == "vhc"
        voxel = AnswerValidator(phase.protocol, screen).to_voxel(NEAR_MM if is_denoised else FAR_MM)
        return [
            Answer(question="marks", marks=[{"voxel": voxel, "rating": 3}] * is_diseased),
            Answer(question="suspicion", value=3 if is_diseased and is_denoised else 1),
        ]

    simulate_reading(phase, 2, get_answers)
    close_and_unblind(cast, phase)
    return phase


def get_areas(client, phase):
    return {
        figure["name"]: [area["estimate"] for area in figure["areas"].values()]
        for question in client.get(get_api_url(phase)).json()["questions"]
        for figure in question["analysis"]["figures"]
    }


def test_marks_and_ratings_are_judged_against_the_lesion_regions(phase, client):
    assert get_areas(client, phase) == {
        "wAFROC": [0.5, 1],
        "AFROC": [0.5, 1],
        "HrAuc": [1, 1],
        "ROC": [0.5, 1],
    }
    headline = "wAFROC area was higher for vhc than for standard (vhc − standard = 0.500"
    assert headline in client.get(get_page_url(phase)).text
    assert (
        "within 6 mm of its centre"
        in client.get(get_page_url(phase, "download", "report.html")).text
    )
    imrmc = parse_csv_rows(
        client.get(get_page_url(phase, "download", "imrmc.csv"), {"question": "suspicion"})
    )
    truth = {
        row["caseID"]: row["score"]
        for row in imrmc
        if row["readerID"] == row["modalityID"] == "truth"
    }
    assert truth == {"Case 01": "1", "Case 02": "1", "Case 03": "0", "Case 04": "0"}


def test_the_exported_marks_and_truth_give_the_same_analysis(phase, client):
    marks, truth = (
        client.get(get_page_url(phase, "download", f"{n}.csv")).content for n in ("marks", "truth")
    )
    (reanalysed,) = analyse_table(marks, AnalysisOptions(), truth).analyses
    expected = client.get(get_api_url(phase)).json()["questions"][0]["analysis"]
    from_repeats = {name: expected[name] for name in ("question", "repeatability", "notes")}
    assert reanalysed.model_dump(mode="json") | from_repeats == expected
    assert {item["exact_agreement"] for item in expected["repeatability"]} == {1}
    assert expected["n_missing"] == 2


def test_uploaded_truth_table_replaces_lesion_regions(phase, client):
    def upload_table(text):
        body = {"table": SimpleUploadedFile("t.csv", text.encode()), "reason": "Histology"}
        return client.post(get_api_url(phase, "truth"), body)

    table = (
        "Case;Truth;X (mm);Y (mm);Z (mm)\ncase 01;1;24;32;39,5\ncase 02;yes;24;32;40\nCASE 03;0\n"
    )
    assert "lacks case “Case 04”" in upload_table(table).json()["detail"]
    assert "no case “Case 1”" in upload_table(table + "Case 04;0\nCase 1;1;1;2;3").json()["detail"]
    assert "x_mm" in upload_table("case,truth\nCase 01,1").json()["detail"]
    assert get_areas(client, phase)["wAFROC"] == [0.5, 1]
    assert upload_table(table + "Case 04;0").status_code == 204
    assert get_areas(client, phase)["wAFROC"] == [1, 0.5]


def test_mark_matches_containing_lesion_or_nearest_within_tolerance(cast):
    case = create_small_dataset(cast.project, cases=1).cases.get()
    large = TruthLesion.from_region(
        add_ellipsoid(case, "Large", "lesion", (12, 16, 20), (9, 9, 17))
    )
    small = TruthLesion("Small", 1, np.array([12, 16, 42]))
    assert large.centre_mm == pytest.approx([12, 16, 20])
    hits = match_points_to_lesions(
        np.array([[12, 16, z] for z in (4, 36, 39, 49, 50)]), [small, large], 7
    )
    assert hits.tolist() == ["Large", "Large", "Small", "Small", ""]


def test_incomplete_pilot_truth_table_is_not_used_for_main_phase(cast, client):
    question = ScaleQuestion(key="suspicion", text="Suspicion", labels=LABELS, detection=True)
    study = create_draft_study(
        cast, make_block(create_small_dataset(cast.project), questions=[question], case_count=2)
    )
    pilot = start_pilot(cast.coordinator, study)
    listed = {stimulus.case.label for stimulus in pilot.stimuli.all()}
    upload_truth(cast.coordinator, pilot, ("case,truth\n" + ",1\n".join(listed) + ",0").encode())
    update_draft(cast.coordinator, study, lambda draft: set_block(draft, "main", {"case_count": 4}))
    main = lock_study(cast.coordinator, study)
    simulate_reading(main, 1, lambda _: [Answer(question="suspicion", value=2)])
    close_and_unblind(cast, main)
    assert "truth came from lesion regions" in client.get(get_page_url(main)).text
    assert "truth came from a table" in client.get(get_page_url(pilot), {"phase": pilot.pk}).text


def test_the_report_discloses_inserted_lesions(phase, client):
    report_url = get_page_url(phase, "download", "report.html")
    assert "Synthetic lesions" not in client.get(report_url).text
    Stimulus.objects.filter(arm__name="standard").update(provenance={"lesions": []})
    assert client.get(report_url).text.count("Synthetic lesions were inserted") == 2
