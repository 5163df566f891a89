import numpy as np
import pytest

from inference.errors import InputError
from studies.datasets.models import Stimulus
from studies.datasets.store import load_still, store_still
from studies.design import library
from studies.design.lifecycle import get_selections, lock_study, withdraw_case
from studies.design.outline import build_outline
from tests.support.studies import create_draft_study, make_block


def get_problems(study):
    return {problem.text: problem.blocking for problem in build_outline(study).problems}


def test_missing_mismatched_and_identical_stimuli_are_reported(cast, stills):
    one, two, three = stills.cases.all()[:3]
    standard, vhc = stills.arms.all()
    Stimulus.objects.get(case=one, arm=vhc).delete()
    store_still(two, vhc, np.zeros((24, 30, 3), np.uint8), {})
    store_still(three, vhc, load_still(three.stimuli.get(arm=standard)), {})
    study = create_draft_study(cast, make_block(stills))

    assert get_problems(study) == {
        "Case 01 has no still in vhc.": True,
        "Case 02 has another geometry in vhc than in standard: that tells the arms apart.": True,
        "These are identical files: Case 03 in standard and Case 03 in vhc.": False,
    }
    with pytest.raises(InputError, match="Case 01 has no still"):
        lock_study(cast.coordinator, study)
    for case in (one, two):
        withdraw_case(cast.coordinator, study, case, "Incomplete")
    assert lock_study(cast.coordinator, study).stimuli.count() == 4 * 2


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"dataset": "Gone"}, "no dataset “Gone”"),
        ({"arms": ["standard", "other"]}, "no arm “other”"),
        ({"arms": ["standard"], "layout": "pair"}, "at least two arms"),
        ({"kind": "video"}, "has no videos"),
        ({"case_count": 7}, "only 6 are available"),
        ({"repeats": 7}, "has only 6"),
        ({"questions": []}, "add a question"),
        ({"questions": [library.PREFERENCE]}, "needs pairs"),
    ],
)
def test_invalid_block_reports_a_blocking_problem(cast, stills, fields, cause):
    reported = get_problems(create_draft_study(cast, make_block(stills, **fields)))
    assert [blocking for text, blocking in reported.items() if cause in text] == [True]


def test_a_crossover_refuses_to_show_a_case_twice_in_a_sitting(cast, stills):
    again = make_block(stills, key="again", questions=[library.CONFIDENCE])
    assert not build_outline(
        create_draft_study(cast, make_block(stills), again, crossover=True)
    ).ready
    assert build_outline(create_draft_study(cast, make_block(stills), again, crossover=False)).ready


def test_text_that_names_an_arm_reports_a_warning(cast, stills):
    study = create_draft_study(cast, make_block(stills, instructions="Is VHC better?"))
    assert get_problems(study) == {"Main: text that readers see names “vhc”.": False}


def test_the_seed_draws_the_cases_and_practice_takes_others(cast, stills):
    def draw_cases(seed):
        practice = make_block(
            stills, key="try", practice=True, case_count=2, questions=[library.CONFIDENCE]
        )
        study = create_draft_study(cast, make_block(stills, case_count=3), practice, seed=seed)
        return [frozenset(map(str, selection.cases)) for selection in get_selections(study)]

    main, practice = draw_cases(1)
    assert (len(main), len(practice), main & practice) == (3, 2, set())
    assert draw_cases(1) == [main, practice]
    assert len({draw_cases(seed)[0] for seed in range(6)}) > 1
