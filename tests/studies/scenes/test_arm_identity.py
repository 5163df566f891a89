"""A rendered arm is what its name says, and no later filter replaces its images."""

from importlib import import_module

import pytest
from django.apps import apps
from django.core.files.uploadedfile import SimpleUploadedFile

from inference.errors import InputError
from inference.rendering.tracer import FIRST_CHECK_SPP
from studies.datasets.arms import get_reference_arm, set_arm_role
from studies.datasets.models import Arm
from studies.datasets.store import get_or_create_arm, load_still, store_still
from studies.experiments.denoisers import delete_denoiser, upload_model
from studies.scenes.denoisers.comparisons import start_comparison
from studies.scenes.references import MIN_REFERENCE_SPP, get_long_render_arm
from studies.scenes.renderings import add_denoised_arms
from tests.support.jobs import run_jobs
from tests.support.models import build_scaling_graph
from tests.support.scenes import get_stimuli_by_arm, render_dataset


def upload_scaling_model(cast, factor):
    content = build_scaling_graph(factor, ("n", "y", "x", 3)).SerializeToString()
    file = SimpleUploadedFile("model.onnx", content)
    denoiser = upload_model(cast.project, cast.coordinator, file, name="Mine", modality="render")
    run_jobs()
    return denoiser


def get_stimulus_ids(rendering):
    return {name: stimulus.pk for name, stimulus in get_stimuli_by_arm(rendering).items()}


def run_filter(rendering, key):
    rendering.refresh_from_db()
    add_denoised_arms(rendering, str(key), None)
    run_jobs()


def test_new_denoiser_with_a_deleted_ones_name_gets_its_own_arms(cast, scene):
    first = upload_scaling_model(cast, 0.5)
    rendering = render_dataset(cast, scene, videos=False, filters=[str(first.pk)])
    before = get_stimulus_ids(rendering)
    assert rendering.dataset.arms.get(name="Mine 1 SPP").provenance["denoiser_id"] == str(first.pk)
    with pytest.raises(InputError, match="made an arm"):
        delete_denoiser(first, cast.coordinator)
    first.delete()  # as earlier versions allowed
    second = upload_scaling_model(cast, 0.25)
    run_filter(rendering, second.pk)
    after = get_stimulus_ids(rendering)
    assert before.items() <= after.items()
    assert after.keys() - before.keys() == {"Mine 1 SPP (2)", "Mine 10 SPP (2)"}
    run_filter(rendering, second.pk)
    assert get_stimulus_ids(rendering) == after


def test_filter_does_not_overwrite_an_imported_arm(cast, scene):
    rendering = render_dataset(cast, scene, videos=False, filters=[])
    source = get_stimuli_by_arm(rendering)["1 SPP"]
    arm = get_or_create_arm(rendering.dataset, "gaussian 1 spp", Arm.Origin.IMPORTED)
    imported = store_still(source.case, arm, load_still(source) // 2)
    run_filter(rendering, "gaussian")
    stimulus_ids = get_stimulus_ids(rendering)
    assert stimulus_ids["gaussian 1 spp"] == imported.pk
    assert "Gaussian 1 SPP (2)" in stimulus_ids


@pytest.mark.parametrize(
    ("max_spp", "name", "is_reference"),
    [
        (2, "Capped at 2 samples", False),
        (40, "Reference, capped at 40 samples", True),
        (20_000, "Converged", True),
    ],
)
def test_long_render_is_named_by_what_stopped_it(cast, scene, max_spp, name, is_reference):
    rendering = render_dataset(cast, scene, videos=False, filters=[], max_spp=max_spp)
    stills = get_stimuli_by_arm(rendering)
    assert set(stills) == {"1 SPP", "10 SPP", name}
    assert (stills[name].provenance["spp"] < max_spp) == (name == "Converged")
    assert get_reference_arm(rendering.dataset) == (stills[name].arm if is_reference else None)


def test_one_capped_still_renames_the_shared_arm(volume):
    dataset = volume.case.dataset
    arms = [get_long_render_arm(dataset, 500, is_capped=capped) for capped in (False, True, False)]
    assert len({arm.pk for arm in arms}) == 1
    assert [arm.name for arm in arms] == ["Converged", *["Reference, capped at 500 samples"] * 2]


def test_comparison_refuses_a_reference_with_too_few_samples(cast, volume):
    assert MIN_REFERENCE_SPP == FIRST_CHECK_SPP
    with pytest.raises(InputError, match="reference_spp is 2"):
        start_comparison(
            cast.project, None, name="C", volumes=[volume], filters=[], reference_spp=2
        )


@pytest.mark.parametrize(("max_spp", "is_kept"), [(2, False), (40, True)])
def test_migration_unsets_only_undersampled_references(cast, scene, max_spp, is_kept):
    dataset = render_dataset(cast, scene, videos=False, filters=[], max_spp=max_spp).dataset
    dataset.arms.filter(name__icontains="capped").update(name="Converged")
    set_arm_role(dataset, "reference", dataset.arms.get(name="Converged"), None)
    migration = import_module("studies.scenes.migrations.0002_unset_undersampled_references")
    migration.unset_undersampled_references(apps, None)
    assert (get_reference_arm(dataset) is not None) == is_kept
