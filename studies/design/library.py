"""Questions that a coordinator can add with one click, and then reword."""

from studies.design.editing import make_unique_key
from studies.design.question_types.base import Question
from studies.design.question_types.forced_choice import ForcedChoiceQuestion
from studies.design.question_types.marks import MarksQuestion
from studies.design.question_types.registry import get_question_types
from studies.design.question_types.scale import ScaleQuestion
from studies.design.question_types.single_choice import SingleChoiceQuestion
from studies.design.question_types.text import TextQuestion

QUALITY = ScaleQuestion(
    key="quality",
    text="Overall image quality",
    labels=("Very poor, non-diagnostic", "Poor", "Moderate", "Good", "Excellent"),
)
CONFIDENCE = ScaleQuestion(
    key="confidence",
    text="How confident would you be in working with this image?",
    labels=("Not at all", "Slightly", "Moderately", "Very", "Extremely"),
)
PREVIEW = ScaleQuestion(
    key="preview",
    text="How useful is this preview?",
    labels=(
        "I can make out nothing: it tells me nothing",
        "I can make out some detail",
        "I can make out much detail: it would satisfy me",
    ),
)
PREFERENCE = ForcedChoiceQuestion(key="preference", text="Which image do you prefer?")
COMMENT = TextQuestion(key="comment", text="Comments (optional)")
SUSPICION = ScaleQuestion(
    key="suspicion",
    text="How likely is it that this patient has a lesion?",
    labels=("Very unlikely", "Unlikely", "Possible", "Likely", "Very likely"),
    detection=True,
)
LESIONS = MarksQuestion(
    key="lesions", text="Mark each lesion, and rate it", labels=SUSPICION.labels
)

LIBRARY: dict[str, Question] = {
    "Quality, 1 to 5": QUALITY,
    "Sharpness, 1 to 5": ScaleQuestion(
        key="sharpness",
        text="Sharpness",
        labels=("Very blurred", "Blurred", "Acceptable", "Sharp", "Very sharp"),
    ),
    "Noise, 1 to 5": ScaleQuestion(
        key="noise",
        text="Noise",
        labels=("Prevents reading", "Disturbing", "Acceptable", "Slight", "None to speak of"),
    ),
    "Confidence, 1 to 5": CONFIDENCE,
    "Preview rating, 1 to 3": PREVIEW,
    "Forced choice: preference": PREFERENCE,
    "Forced choice: fidelity": ForcedChoiceQuestion(
        key="fidelity", text="Which image is truer to the reference?", allow_tie=True
    ),
    "Single choice": SingleChoiceQuestion(
        key="artefacts", text="Do you see artefacts?", labels=("No", "Yes", "Not sure")
    ),
    "Suspicion of a lesion, 1 to 5": SUSPICION,
    "Lesion marks": LESIONS,
    "Free text": COMMENT,
}


def get_ready_made_questions() -> dict[str, Question]:
    """Return `LIBRARY` and the questions that each question type offers, by menu label."""
    questions = dict(LIBRARY)
    for question_type in get_question_types().values():
        questions |= question_type.get_ready_made_questions()
    return questions


def build_landmark_question(landmark: str) -> ScaleQuestion:
    """Return a five-point scale for the visibility of `landmark`."""
    return ScaleQuestion(
        key=make_unique_key(landmark, ()),
        text=f"How well can you see: {landmark}?",
        labels=("Not visible", "Barely", "Adequately", "Well", "Excellently"),
    )
