import subprocess
import sys
from dataclasses import replace

import pytest

from inference.denoising import registry
from inference.denoising.model import list_bundled_models
from inference.errors import InputError
from inference.modalities import Modality

LIST_DENOISERS = """
import sys
from inference.denoising.registry import DENOISERS, list_denoisers
assert all(list_denoisers(modality) for modality in DENOISERS)
print(*sys.modules)
"""


def test_listing_imports_no_engine():
    modules = set(
        subprocess.check_output([sys.executable, "-c", LIST_DENOISERS], text=True).split()
    )
    assert "inference.denoising.registry" in modules
    assert not modules & {"torch", "numba", "onnxruntime", "mitsuba_oidn"}


def test_every_bundled_model_is_registered():
    names = [name for modality in registry.DENOISERS for name in registry.list_models(modality)]
    assert sorted(names) == list_bundled_models()


@pytest.mark.parametrize("name", registry.list_denoisers(Modality.RENDER))
def test_render_denoiser_has_its_registered_label(name):
    denoiser = registry.open_render_denoiser(name.upper())
    assert denoiser.label == registry.DENOISERS[Modality.RENDER][name].label
    assert denoiser.get_summary() == denoiser.provenance


def test_pet_names_fit_the_database_column():
    assert max(map(len, registry.DENOISERS[Modality.PET])) <= 20


def test_options_override_the_registered_ones():
    assert registry.open_pet_denoiser("gaussian").provenance == {"fwhm_mm": 6}
    narrow = registry.open_pet_denoiser("gaussian", fwhm_mm=4.5)
    assert (narrow.label, narrow.provenance) == ("Gaussian 4.5 mm", {"fwhm_mm": 4.5})
    assert narrow.get_summary() == {"model": "a Gaussian of 4.5 mm"}


def test_denoiser_without_its_extra_is_not_listed_and_names_the_extra(monkeypatch):
    specs = registry.DENOISERS[Modality.RENDER]
    monkeypatch.setitem(specs, "oidn", replace(specs["oidn"], extra=("oidn", "missing_module")))
    assert "oidn" not in registry.list_denoisers(Modality.RENDER)
    with pytest.raises(InputError, match=r"readroom\[oidn\]"):
        registry.open_render_denoiser("oidn")


def test_pet_model_is_refused_as_a_render_denoiser():
    with pytest.raises(InputError, match="not a render"):
        registry.open_render_denoiser("pet-vhc")
