import pytest

from studies.datasets.regions import add_ellipsoid
from studies.design.question_types.marks import MarksQuestion
from studies.reading.answer_validation import AnswerValidator
from studies.reading.submissions import Answer
from tests.support.scripted_responses import get_case_number, simulate_reading
from tests.support.studies import create_locked_phase, create_small_dataset, make_block

LESION_MM, MISS_MM = (8, 8, 8), (24, 32, 40)


@pytest.fixture
def pet_dataset(cast):
    """Five cases with a liver region, of which cases 1 to 3 have a lesion region."""
    dataset = create_small_dataset(cast.project, cases=5, arms=("reference", "standard", "vhc"))
    for index, case in enumerate(dataset.cases.all()):
        add_ellipsoid(case, "Liver", "liver", (16, 20, 28), (9, 9, 9))
        if index < 3:
            add_ellipsoid(case, "Node", "lesion", LESION_MM, (5, 5, 5))
    return dataset


@pytest.fixture
def marked_phase(cast, pet_dataset):
    """A locked study of `pet_dataset`, read by two readers. Its reference arm is not shown."""
    question = MarksQuestion(
        key="marks", text="Mark", labels=("Low", "Middle", "High"), tolerance_mm=6
    )
    phase = create_locked_phase(
        cast, make_block(pet_dataset, arms=["standard", "vhc"], questions=[question])
    )

    def get_answers(screen):
        number = get_case_number(screen)
        is_hit = number <= 3 and (screen.left.arm == "vhc" or number == screen.reader.number)
        voxel = AnswerValidator(phase.protocol, screen).to_voxel(LESION_MM if is_hit else MISS_MM)
        return [Answer(question="marks", marks=[{"voxel": voxel, "rating": 1 + number % 3}])]

    simulate_reading(phase, 2, get_answers)
    return phase


@pytest.fixture
def client(cast, client_of):
    return client_of(cast.statistician)
