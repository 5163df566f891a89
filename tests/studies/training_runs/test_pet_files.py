import numpy as np
import pytest

from inference.errors import InputError
from studies.training_runs.pet_files import read_pairs
from tests.support.dicom import make_dynamic_series, make_suv_pattern, write_series
from training.config import validate_config
from training.pet.config import PetTrainingConfig


def read_frame_pairs(directory, **frames):
    values = {"name": "Mine", "frames": [{"subject": "A", "series": "."} | frames]}
    return list(
        read_pairs(
            validate_config(
                PetTrainingConfig, values, write_series(directory, make_dynamic_series())
            )
        )
    )


def test_a_dynamic_dicom_series_gives_its_weighted_mean(tmp_path):
    (pairs,) = read_frame_pairs(tmp_path, durations_s=[60, 60, 120])
    np.testing.assert_allclose(pairs.target.voxels_zyx, make_suv_pattern() * 2.25, rtol=2e-3)
    np.testing.assert_allclose(pairs.inputs["25%"].voxels_zyx, make_suv_pattern() * 2, rtol=2e-3)


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        ({"durations_s": [60, 60]}, "A: There are 3 frames"),
        ({"durations_s": [60] * 3, "starts_s": [0, 60, 120]}, "corrected for decay as it is read"),
    ],
)
def test_read_pairs_rejects_omitted_frames_and_double_decay_correction(tmp_path, frames, cause):
    with pytest.raises(InputError, match=cause):
        read_frame_pairs(tmp_path, **frames)
