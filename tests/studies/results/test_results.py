import re
from html import unescape

import pytest
from scipy import stats

from studies.datasets.models import Case, Subject
from studies.design import library
from studies.design.amendments import amend_protocol
from studies.design.lifecycle import close_study, end_pilot, lock_study, start_pilot, withdraw_case
from studies.design.models import Presentation
from studies.reading.submissions import Answer, save_answers
from tests.support.jobs import run_jobs
from tests.support.scripted_responses import (
    close_and_unblind,
    compute_score,
    get_api_url,
    get_case_number,
    get_page_url,
    make_quality_answers,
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
    return create_small_dataset(cast.project, cases=12, kind="still")


def get_results(client, phase, /, **query):
    response = client.get(get_api_url(phase), query)
    assert response.status_code == 200, response.content
    return response.json()


def test_statistics_match_stored_scores(cast, dataset, client):
    phase = create_locked_phase(cast, make_block(dataset))
    simulate_reading(phase, 4, make_quality_answers)
    close_and_unblind(cast, phase)
    (comparison,) = get_results(client, phase)["questions"][0]["analysis"]["comparisons"]
    assert (comparison["arm"], comparison["reference"]) == ("vhc", "standard")
    for reader in phase.readers.all():
        screens = reader.presentations.filter(left__arm="vhc")
        changes = [compute_score(screen) - compute_score(screen, "standard") for screen in screens]
        reader_difference = comparison["mean_difference"]["by_reader"][reader.label]
        assert reader_difference == pytest.approx(sum(changes) / 12)
        exact = stats.wilcoxon(changes).pvalue if any(changes) else None
        assert comparison["wilcoxon"][reader.label]["drop_zeros"]["p_exact"] == pytest.approx(exact)
    page = client.get(get_page_url(phase)).text
    estimate = comparison["mean_difference"]["estimate"]
    headline = f"higher for vhc than for standard (vhc − standard = {estimate:.2f}, 95% CI"
    assert headline in page.split("<table")[0]


def test_results_hide_arms_until_unblinding(cast, dataset, client):
    phase = create_locked_phase(cast, make_block(dataset))
    simulate_reading(phase, 2, make_quality_answers)
    for _ in ("open", "closed"):
        replies = [client.get(url) for url in (get_page_url(phase), get_api_url(phase))]
        replies += [
            client.get(get_page_url(phase, "planning")),
            client.get(get_api_url(phase, "planning")),
        ]
        assert not any(re.search(rf"standard|{phase.pk}/", reply.text) for reply in replies)
        assert replies[1].json()["flow"]["analysed"] == 48
        for url in (
            get_page_url(phase, "plot", "figure-1-distribution-of-scores-by-reader.svg"),
            get_page_url(phase, "download", "report.html"),
            get_api_url(phase, "export") + "?file=report.html",
            get_api_url(phase, "planning") + f"?pilot={phase.pk}/quality",
        ):
            assert client.get(url).status_code == 400
        if phase.study.state == "locked":
            close_study(cast.coordinator, phase.study)


def test_only_the_projects_staff_see_results(cast, dataset, client_of):
    phase = create_locked_phase(cast, make_block(dataset))
    close_and_unblind(cast, phase)
    urls = [get_page_url(phase, *name) for name in (["overview"], ["planning"], ["plot", "x.svg"])]
    urls += [get_page_url(phase, "download", "answers.csv")]
    urls += [get_api_url(phase, action) for action in ("", "export", "planning")]
    for user, status in ((cast.reader, 403), (cast.outsider, 404)):
        client = client_of(user)
        assert {client.get(url).status_code for url in urls} == {status}
        posts = get_page_url(phase, "truth"), get_api_url(phase, "truth")
        assert {client.post(url).status_code for url in posts} == {status}


def test_practice_repeats_withdrawals_and_missing_answers_are_counted_not_analysed(
    cast, dataset, client
):
    warm_up = library.QUALITY.model_copy(update={"key": "warm_up"})
    practice = make_block(dataset, key="try", practice=True, case_count=2, questions=[warm_up])
    phase = create_locked_phase(cast, practice, make_block(dataset, repeats=3))
    withdrawn, declined = Case.objects.filter(
        pk__in=phase.stimuli.filter(block="main").values("case")
    )[:2]

    def get_answers(screen):
        if screen.block == "try":
            return [Answer(question="warm_up", value=1)]
        if screen.reader.number == 3:
            return None
        if screen.case == declined and screen.left.arm == "vhc":
            return [Answer(question="quality", cannot_assess="Motion")]
        is_excluded = screen.repeat or screen.case == withdrawn
        return [
            Answer(question="quality", value=5 if is_excluded else 2 + (screen.left.arm == "vhc"))
        ]

    simulate_reading(phase, 3, get_answers)
    withdraw_case(cast.coordinator, phase.study, withdrawn, "Wrong tracer")
    close_and_unblind(cast, phase)
    results = get_results(client, phase)
    (question,) = results["questions"]
    means = {(item["arm"], item["n"], item["mean"]) for item in question["analysis"]["summaries"]}
    assert means == {("standard", 9, 2), ("vhc", 8, 3)}
    assert question["cannot_assess"] == {"vhc": 2}
    assert {item["exact_agreement"] for item in question["analysis"]["repeatability"]} == {0}
    flow = results["flow"]
    assert (flow["analysed"], flow["not_read"], flow["cannot_assess"]) == (34, 18, 2)
    assert (flow["readers_invited"], flow["readers_finished"], flow["cases_withdrawn"]) == (3, 2, 1)
    assert (
        sum(list(flow.values())[-7:]) == flow["answers_scheduled"] == Presentation.objects.count()
    )
    assert results["cohort"]["n_cases"] == 9
    assert "Wrong tracer" in client.get(get_page_url(phase)).text


def test_a_correction_replaces_the_answer_and_removes_a_deleted_comment(cast, dataset, client):
    phase = create_locked_phase(
        cast, make_block(dataset, questions=[library.QUALITY, library.COMMENT])
    )
    simulate_reading(
        phase,
        1,
        lambda _: [Answer(question="quality", value=1), Answer(question="comment", value="Hm")],
    )
    for screen in Presentation.objects.filter(left__arm="vhc"):
        save_answers(screen, [Answer(question="quality", value=4)], revision=2)
    close_and_unblind(cast, phase)
    scores, comments = get_results(client, phase)["questions"]
    assert scores["analysis"]["comparisons"][0]["mean_difference"]["estimate"] == 3
    assert [remark["shown"] for remark in comments["remarks"]] == ["standard"] * 12


def test_a_pilot_is_kept_apart_and_plans_the_study(cast, dataset, client):
    study = create_draft_study(cast, make_block(dataset))
    pilot = start_pilot(cast.coordinator, study)
    simulate_reading(pilot, 3, make_quality_answers)
    assert not get_results(client, pilot)["unblinded"]
    end_pilot(cast.coordinator, study)
    plan = client.get(get_api_url(pilot, "planning"), {"effect": 0.8}).json()
    assert (plan["pilot"], plan["pilot_readers"], plan["pilot_cases"]) == (
        f"{pilot.pk}/quality",
        3,
        12,
    )
    page = client.post(
        get_page_url(pilot, "planning"), {"pilot": plan["pilot"], "effect": 0.8, "power": 80}
    )
    assert f"<td>20</td><td>{plan['curves'][-1]['cases_needed']}</td>" in page.text
    main = lock_study(cast.coordinator, study)
    run_jobs()
    simulate_reading(main, 1, make_quality_answers)
    close_and_unblind(cast, main)
    assert get_results(client, main)["flow"]["analysed"] == 24
    assert get_results(client, main, phase=pilot.pk)["flow"]["analysed"] == 72
    assert "pilot data" in client.get(get_page_url(pilot), {"phase": pilot.pk}).text


def test_answers_about_pairs_go_to_the_arm_on_that_side(cast, client):
    dataset = create_small_dataset(cast.project, kind="still", arms=("standard", "vhc", "blur"))
    questions = [library.PREFERENCE, library.QUALITY, library.LIBRARY["Single choice"]]
    phase = create_locked_phase(
        cast, make_block(dataset, layout="pair", questions=questions, repeats=2)
    )
    score_by_arm = {"blur": 1, "standard": 2, "vhc": 3}

    def get_answers(screen):
        sides = {"left": score_by_arm[screen.left.arm], "right": score_by_arm[screen.right.arm]}
        return [Answer(question="preference", value=max(sides, key=sides.get))] + [
            Answer(question=key, side=side, value=value)
            for key in ("quality", "artefacts")
            for side, value in sides.items()
        ]

    simulate_reading(phase, 3, get_answers)
    close_and_unblind(cast, phase)
    choice, scale, single = get_results(client, phase)["questions"]
    shares = {
        (c["arm"], c["reference"]): c["preference"]["estimate"]
        for c in choice["analysis"]["comparisons"]
    }
    assert shares == {("vhc", "standard"): 1, ("blur", "standard"): 0, ("blur", "vhc"): 0}
    assert {(item["arm"], item["mean"]) for item in scale["analysis"]["summaries"]} == set(
        score_by_arm.items()
    )
    assert [item["n"] for item in scale["analysis"]["repeatability"]] == [4, 4, 4]
    assert single["tallies"] == {"standard": [0, 24, 0], "vhc": [0, 0, 24], "blur": [24, 0, 0]}
    assert client.get(get_page_url(phase)).status_code == 200


def test_cases_are_clustered_by_subject_id_not_label(cast, dataset, client):
    cases = list(dataset.cases.all())
    Case.objects.filter(pk=cases[1].pk).update(subject=cases[0].subject)
    Subject.objects.update(label="Patient")
    phase = create_locked_phase(cast, make_block(dataset))
    simulate_reading(phase, 1, make_quality_answers)
    close_and_unblind(cast, phase)
    (comparison,) = get_results(client, phase)["questions"][0]["analysis"]["comparisons"]
    assert (comparison["n_cases"], comparison["mean_difference"]["n_subjects"]) == (12, 11)


@pytest.mark.parametrize("readers", [0, 2])
def test_unread_study_reports_no_answers(cast, dataset, client, readers):
    phase = create_locked_phase(cast, make_block(dataset))
    simulate_reading(phase, readers, lambda screen: None)
    close_and_unblind(cast, phase)
    assert "Nobody answered this question." in client.get(get_page_url(phase)).text
    for name in ("answers.csv", "answers.xlsx", "imrmc.csv", "report.html"):
        assert client.get(get_page_url(phase, "download", name)).status_code == 200


def test_the_report_is_written_from_stored_data_and_keeps_comments_as_text(cast, dataset, client):
    for number, case in enumerate(dataset.cases.all()):
        Subject.objects.filter(pk=case.subject_id).update(
            sex="FM"[number < 5], weight_kg=80, height_m=2, age_years=50 + number
        )
    dataset.cases.update(dose_bq=370e6)
    made_by = {"model": "net", "model_sha256": "ab" * 32, "trained_on_simulation": True}
    dataset.arms.get(name="vhc").stimuli.update(provenance=made_by)
    phase = create_locked_phase(
        cast, make_block(dataset, questions=[library.QUALITY, library.COMMENT]), seed=77
    )
    comment = Answer(question="comment", value="<script>alert(1)</script>")
    simulate_reading(
        phase,
        3,
        lambda s: make_quality_answers(s) + [comment] * (get_case_number(s) == 1),
        simulated=True,
    )
    phase.readers.update(
        specialty="Nuclear medicine", years_experience=7, display_check={"passed": False}
    )
    close_and_unblind(cast, phase)
    report = client.get(get_page_url(phase, "download", "report.html")).text
    for fact in (
        "The readers are simulated.",
        "3 simulated readers read 12 simulated cases of 12 subjects",
        "(seed 77)",
        "trained on simulated data: vhc.",
        "made by the model net (SHA-256 abababab",
        phase.sha256[:16],
        "Female 7, Male 5",
        "55.5 ± 3.61",
        "BMI (kg/m²)</td><td>12</td><td>20.0",
        "(MBq)</td><td>12</td><td>370",
        "Nuclear medicine</td><td>7</td><td>failed</td><td>24 of 24",
        "&lt;script&gt;",
    ):
        assert fact in report
    assert "<script" not in report
    assert all(url.startswith("data:") for url in re.findall('(?:src|href)="(.{5})', report))
    plots = re.findall(r'href="([^"]*/plots/[^"]*)"', client.get(get_page_url(phase)).text)
    assert [client.get(unescape(url)).content[:4] for url in plots] == [b"<?xm", b"\x89PNG"] * 2


def test_report_states_shortest_washout(cast, dataset, client):
    phase = create_locked_phase(cast, make_block(dataset), crossover=True, washout_days=2)
    simulate_reading(phase, 1, make_quality_answers)
    amend_protocol(
        cast.coordinator, phase.study, phase.protocol.replace_fields(washout_days=28), "Recall"
    )
    close_and_unblind(cast, phase)
    page = client.get(get_page_url(phase)).text
    assert "a washout of at least 2 days" in page
    assert "<td>washout days: 2 to 28</td><td>Recall</td>" in page


def test_planning_defaults_to_pilot_with_same_question_type(cast, dataset, client):
    def get_default_pilot():
        return client.get(f"/api/results/{study.pk}/planning/").json()["pilot"]

    def run_study(*questions):
        phase = create_locked_phase(cast, make_block(dataset, questions=questions))
        simulate_reading(
            phase, 3, lambda s: [Answer(question=q.key, value=compute_score(s)) for q in questions]
        )
        close_and_unblind(cast, phase)
        return phase

    study = create_draft_study(cast, make_block(dataset))
    run_study(library.SUSPICION)
    assert get_default_pilot() == "typical"
    alike = run_study(library.CONFIDENCE, library.QUALITY)
    assert get_default_pilot() == f"{alike.pk}/quality"
