"""The two papers' studies as protocols, fitted to the arms that a dataset has."""

from collections.abc import Callable
from dataclasses import dataclass

from studies.datasets.models import Dataset
from studies.datasets.summaries import get_active_jobs
from studies.design import library, template_arms
from studies.design.protocol import Block, Protocol

PET_CASES = 50
PRACTICE_CASES = 2
CONSENT = (
    "You are invited to rate medical images for research. Taking part is voluntary, and you can "
    "stop at any time.\n\n"
    "We store your answers, the time that they took, your specialty and years of experience, and "
    "facts about your display, under a pseudonym. Your name and email address, if we have them, "
    "are stored apart, and are erased when you ask the study's coordinator."
)


def build_pet_study(dataset: Dataset) -> Protocol:
    """Return the paper's single-sitting design, with a gap added between a case's versions."""
    case_count = dataset.cases.count()
    block = Block(
        key="quality",
        name="Image quality",
        dataset=dataset.name,
        arms=template_arms.choose_volume_arms(dataset),
        case_count=PET_CASES if case_count > PET_CASES else None,
        questions=(library.QUALITY,),
    )
    return Protocol(
        title="PET image quality",
        instructions="You will see whole-body PET scans, one at a time and in random order. Score "
        "each for its overall diagnostic quality, with sharpness and noise in mind.",
        consent=CONSENT,
        min_gap=max(min(10, case_count - 1), 0),
        primary=library.QUALITY.key,
        blocks=(block,),
    )


def build_rendering_survey(dataset: Dataset) -> Protocol:
    """Return a survey of the stills and videos of `dataset`.

    A kind that the dataset lacks gets no block, unless a job is still adding to the dataset.
    """
    reference = template_arms.choose_still_reference(dataset)
    blocks = []
    for spp in template_arms.SURVEY_SPP:
        compared, rated = template_arms.choose_still_arms(dataset, spp)
        blocks += [
            Block(
                key=f"choice_{spp}spp",
                name=f"Choice at {spp} SPP",
                instructions="Two versions of one rendering are shown. Choose the one you prefer.",
                dataset=dataset.name,
                kind="still",
                layout="pair",
                arms=compared,
                questions=(library.PREFERENCE.model_copy(update={"key": f"choice_{spp}spp"}),),
            ),
            Block(
                key=f"confidence_{spp}spp",
                name=f"Confidence at {spp} SPP",
                instructions="Compare the image with the reference beside it, and rate it."
                if reference
                else "Rate the image.",
                dataset=dataset.name,
                kind="still",
                arms=rated,
                reference=reference,
                questions=(library.CONFIDENCE.model_copy(update={"key": f"confidence_{spp}spp"}),),
            ),
        ]
    blocks.append(
        Block(
            key="videos",
            name="Interaction videos",
            instructions="Each video shows a volume being turned. Watch it all, then rate it.",
            dataset=dataset.name,
            kind="video",
            arms=template_arms.choose_video_arms(dataset),
            questions=(library.PREVIEW, library.COMMENT),
        )
    )
    if not get_active_jobs(dataset):
        blocks = [
            block for block in blocks if template_arms.get_arms(dataset, block.kind)
        ] or blocks
    kinds = dict.fromkeys(f"{block.kind}s" for block in blocks)
    return Protocol(
        title="Quality of volume renderings",
        instructions=f"You will see renderings of medical volumes: {', then '.join(kinds)}.",
        consent=CONSENT,
        min_gap=max(min(2, dataset.cases.count() - 1), 0),
        primary=blocks[0].questions[0].key,
        blocks=tuple(blocks),
    )


def build_detection_study(dataset: Dataset) -> Protocol:
    """Return a crossover design, since a reader remembers a lesion's position within a sitting."""
    block = Block(
        key="detection",
        name="Lesion detection",
        dataset=dataset.name,
        arms=template_arms.choose_volume_arms(dataset),
        questions=(library.LESIONS, library.SUSPICION),
    )
    practice = block.model_copy(
        update={
            "key": "practice",
            "name": "Practice",
            "practice": True,
            "case_count": PRACTICE_CASES,
            "questions": (library.LESIONS.model_copy(update={"key": "practice_lesions"}),),
        }
    )
    return Protocol(
        title="Finding lesions in PET",
        instructions="You will see whole-body PET scans, with or without lesions. Mark each focus "
        "that you would report, and rate how sure you are.",
        consent=CONSENT,
        crossover=True,
        primary=library.LESIONS.key,
        blocks=(practice, block) if dataset.cases.count() > 2 * PRACTICE_CASES else (block,),
    )


def build_empty_study(dataset: Dataset) -> Protocol:
    """Return a protocol without blocks."""
    return Protocol(title="Image quality study", consent=CONSENT, crossover=True)


@dataclass(frozen=True)
class StudyPreset:
    name: str
    summary: str
    build: Callable[[Dataset], Protocol]


PRESETS = {
    "pet": StudyPreset(
        "PET study",
        "50 cases drawn at random; standard and VHC in random order; quality from 1 to 5.",
        build_pet_study,
    ),
    "rendering": StudyPreset(
        "Rendering survey",
        "At 1 and 10 SPP, blurred against denoised and confidence beside the reference; "
        "then the dataset's videos, if it has any, rated from 1 to 3.",
        build_rendering_survey,
    ),
    "detection": StudyPreset(
        "Lesion detection",
        "Readers mark and rate lesions, each arm in its own sitting, after practice with feedback.",
        build_detection_study,
    ),
    "empty": StudyPreset("Empty study", "Add your own blocks and questions.", build_empty_study),
}
