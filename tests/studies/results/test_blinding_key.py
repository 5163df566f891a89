import pytest

from studies.design import blinding_key, library
from studies.design.blinding_key import draw_key
from studies.reading.submissions import Answer
from studies.scheduling.plan import BlockPlan, SchedulePlan
from studies.scheduling.schedule import build_schedule
from tests.support.scripted_responses import (
    close_and_unblind,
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

ARMS = ("standard", "vhc", "blur")


@pytest.fixture
def dataset(cast):
    return create_small_dataset(cast.project, cases=3, kind="still", arms=ARMS)


def test_the_key_does_not_follow_from_the_protocol(cast, dataset):
    protocol = create_draft_study(cast, make_block(dataset)).protocol
    assert len({tuple(draw_key(protocol)["main"]) for _ in range(500)}) == 6


def test_coded_exports_are_independent_of_key_and_schedule_is_reproducible(
    cast, dataset, client_of, monkeypatch
):
    client, coded = client_of(cast.statistician), []
    pairs = make_block(
        dataset, key="pairs", layout="pair", questions=[library.PREFERENCE], repeats=1
    )
    answers = {"main": ("quality", 3), "pairs": ("preference", "left")}

    def get_answers(screen):
        question, value = answers[screen.block]
        return [Answer(question=question, value=value)] if screen.position < 17 else None

    def download_rows(name):
        rows = parse_csv_rows(client.get(get_page_url(phase, "download", name)))
        return [row | {"time": ""} for row in rows]

    for key in (ARMS, ARMS[1:] + ARMS[:1]):
        monkeypatch.setattr(
            blinding_key, "draw_key", lambda _, key=key: dict.fromkeys(answers, key)
        )
        phase = create_locked_phase(cast, make_block(dataset, repeats=1), pairs)
        simulate_reading(phase, 2, get_answers)
        coded.append([download_rows(name) for name in ("answers.csv", "imrmc.csv", "codebook.csv")])
        close_and_unblind(cast, phase)
        named = {row["value"]: row["meaning"] for row in download_rows("codebook.csv")}
        assert (named["Arm A"], named["Arm B"], named["Arm C"]) == key
        first = phase.readers.first().get_schedule().filter(block="main")
        assert [named[row["arm"]] for row in coded[-1][0][:10]] == [s.left.arm for s in first]
        cases = tuple(sorted(dataset.cases.values_list("label", flat=True)))
        plan = SchedulePlan(
            (BlockPlan("main", cases, key, repeats=1),), phase.protocol.seed, False, 1
        )
        from_seed_and_key = [(slot.case, *slot.arms) for slot in build_schedule(plan, 1)]
        assert from_seed_and_key == [(s.case.label, s.left.arm) for s in first]
    assert coded[0] == coded[1]
