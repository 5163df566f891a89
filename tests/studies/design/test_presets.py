import pytest

from studies.datasets.arms import set_arm_role
from studies.datasets.models import Arm, Stimulus
from studies.design.lifecycle import create_study
from studies.design.outline import build_outline
from studies.design.presets import build_detection_study, build_pet_study, build_rendering_survey
from tests.support.studies import create_small_dataset


@pytest.mark.parametrize(
    ("arms", "chosen"),
    [
        (["Standard", "High count", "Gaussian", "VHC"], ("Standard", "VHC")),
        (["Standard", "Vendor A", "Virtual dose"], ()),
        (["osem", "Standard dose AI"], ("osem", "Standard dose AI")),
        (["osem", "blur"], ("osem", "blur")),
    ],
)
def test_the_pet_study_compares_standard_with_the_denoised_arm(cast, arms, chosen):
    assert (
        build_pet_study(create_small_dataset(cast.project, cases=1, arms=arms)).blocks[0].arms
        == chosen
    )


def test_the_pet_study_draws_50_cases_for_100_screens(cast):
    protocol = build_pet_study(create_small_dataset(cast.project, cases=53))
    outline = build_outline(create_study(cast.coordinator, cast.project, "PET", protocol))
    assert (outline.problems, outline.length.screens, outline.length.sittings) == ([], 100, 1)


def test_the_detection_study_practises_on_other_cases_and_has_a_sitting_for_each_arm(cast):
    protocol = build_detection_study(create_small_dataset(cast.project, cases=6))
    outline = build_outline(create_study(cast.coordinator, cast.project, "Detection", protocol))
    (_, practice), (_, main) = outline.blocks
    assert (outline.ready, outline.length.sittings) == (True, 2)
    assert ["cases without" in problem.text for problem in outline.problems] == [True]
    assert (len(practice.cases), len({*practice.cases, *main.cases})) == (2, 6)


@pytest.mark.parametrize("spelling", ["{spp} SPP {name}", "{name}_{spp}spp", "{spp}-spp-{name}"])
def test_the_survey_finds_its_arms_however_they_are_spelt(cast, spelling):
    def format_arm_name(spp, name):
        return spelling.format(spp=spp, name=name).strip()

    arms = [
        format_arm_name(spp, name)
        for spp in (10, 1)
        for name in ("noisy", "OIDN", "Gaussian", "Ours")
    ]
    dataset = create_small_dataset(cast.project, cases=1, kind="still", arms=[*arms, "Converged"])
    protocol = build_rendering_survey(dataset)
    for spp in (1, 10):
        expected_arms = tuple(format_arm_name(spp, name) for name in ("Gaussian", "OIDN", "Ours"))
        assert protocol.get_block(f"choice_{spp}spp").arms == expected_arms
        confidence = protocol.get_block(f"confidence_{spp}spp")
        assert confidence.arms == (format_arm_name(spp, "OIDN"), format_arm_name(spp, "Ours"))
        assert confidence.reference == "Converged"


def set_provenance(dataset, origin, provenance_by_arm):
    for name, provenance in provenance_by_arm.items():
        dataset.arms.filter(name=name).update(origin=origin, provenance=provenance)


def test_pet_study_chooses_by_provenance_before_name(cast):
    dataset = create_small_dataset(cast.project, cases=1, arms=["Clinical", "VHC", "Standard AI"])
    source = {"source_arm_id": str(dataset.arms.get(name="Clinical").pk)}
    provenance = {
        "VHC": source | {"method": "gaussian"},
        "Standard AI": source | {"method": "model"},
    }
    set_provenance(dataset, Arm.Origin.DENOISED, provenance)
    assert build_pet_study(dataset).blocks[0].arms == ("Clinical", "Standard AI")


def test_ambiguous_template_asks_for_the_arms(cast, client_of):
    dataset = create_small_dataset(cast.project, cases=1, arms=["Standard", "Vendor A", "Vendor B"])
    data = {"preset": "pet", "dataset": dataset.pk}
    client = client_of(cast.coordinator)
    html = client.post(f"/projects/{cast.project.pk}/studies/", data, follow=True).text
    assert "choose its arms" in html
    assert "Lock study" not in html


def test_survey_chooses_by_provenance_before_name(cast):
    provenance = {
        "Gaussian reference net 10 SPP": {"method": "model", "spp": 1},
        "Smooth": {"method": "gaussian", "spp": 1},
        "Long render": {"method": "none"},
    }
    dataset = create_small_dataset(cast.project, cases=1, kind="still", arms=list(provenance))
    set_provenance(dataset, Arm.Origin.RENDERED, provenance)
    set_arm_role(dataset, "reference", dataset.arms.get(name="Long render"), None)
    protocol = build_rendering_survey(dataset)
    assert protocol.get_block("choice_1spp").arms == ("Smooth", "Gaussian reference net 10 SPP")
    assert protocol.get_block("confidence_1spp").reference == "Long render"


def test_survey_matches_whole_names_of_imported_arms(cast):
    arms = ["Deblur 1 SPP", "Gaussian 1 SPP", "Reference-free AI 1 SPP"]
    protocol = build_rendering_survey(
        create_small_dataset(cast.project, cases=1, kind="still", arms=arms)
    )
    assert protocol.get_block("choice_1spp").arms == (arms[1], arms[0], arms[2])
    assert protocol.get_block("confidence_1spp").reference is None


def test_survey_shows_only_its_own_dataset(cast):
    arms = [f"{name} {spp} SPP" for spp in (1, 10) for name in ("Gaussian", "AI")]
    stills = create_small_dataset(cast.project, cases=1, kind="still", arms=arms)
    videos = create_small_dataset(
        cast.project, name="Other", kind="still", arms=["AI", "Gaussian Video"]
    )
    Stimulus.objects.filter(case__dataset=videos).update(kind="video")
    for dataset, kind in ((stills, "still"), (videos, "video")):
        protocol = build_rendering_survey(dataset)
        assert {(block.dataset, block.kind) for block in protocol.blocks} == {(dataset.name, kind)}
        assert build_outline(create_study(cast.coordinator, cast.project, "Survey", protocol)).ready
    assert protocol.get_block("videos").arms == ("Gaussian Video", "AI")
