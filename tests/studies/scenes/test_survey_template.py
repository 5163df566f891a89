"""The survey template on arms that the renderer made."""

import pytest

from studies.design.lifecycle import create_study, lock_study
from studies.design.presets import build_rendering_survey
from tests.support.scenes import render_dataset


@pytest.mark.parametrize("has_videos", [True, False])
def test_survey_of_a_rendered_dataset_locks(cast, scene, has_videos):
    dataset = render_dataset(cast, scene, videos=has_videos).dataset
    dataset.refresh_from_db()
    protocol = build_rendering_survey(dataset)
    assert protocol.get_block("choice_10spp").arms == ("10 SPP", "Gaussian 10 SPP")
    assert protocol.get_block("confidence_10spp").reference == dataset.reference_arm.name
    phase = lock_study(
        cast.coordinator, create_study(cast.coordinator, cast.project, "A", protocol)
    )
    assert phase.stimuli.filter(block="videos").count() == 2 * has_videos
