import io
import subprocess
import zipfile

import numpy as np
import pydicom
import pytest

from inference.volumes.files import read_volume
from inference.volumes.orientation import is_same_grid
from inference.volumes.sources import load_volume as load_source
from inference.volumes.volume import Geometry, Units, Volume
from studies.datasets.export import build_dicom_images
from studies.datasets.store import (
    get_or_create_arm,
    get_or_create_case,
    get_primary_volume,
    load_volume,
    store_volume,
)
from tests.support.dataset_factories import get_scale_factors
from tests.support.dicom import make_pet_series, make_suv_pattern, write_series
from tests.support.requirements import require_program


def export_dicom(client, stimulus, output_directory):
    content = client.get(f"/api/stimuli/{stimulus.pk}/dicom/").getvalue()
    zipfile.ZipFile(io.BytesIO(content)).extractall(output_directory)
    return sorted(output_directory.glob("*/*"))


@pytest.fixture(params=["from DICOM", "oblique, with no facts"])
def stimulus(request, tmp_path, dataset, import_source):
    if request.param == "from DICOM":
        import_source(write_series(tmp_path / "in", make_pet_series()))
        case = dataset.cases.get()
        volume = load_volume(get_primary_volume(case))
    else:
        case = get_or_create_case(dataset, "Müller \\ phantom " * 5)
        geometry = Geometry(
            (2 / 3, 3.0, 4.0), (1.0, 2.0, 3.0), ((0.8, 0.6, 0), (-0.6, 0.8, 0), (0, 0, 1))
        )
        volume = Volume(make_suv_pattern() - 0.31, geometry, Units.SUV)
    return store_volume(case, get_or_create_arm(dataset, "VHC"), volume, {"model_sha256": "0" * 64})


def test_export_discloses_synthetic_lesions_without_calling_the_scan_simulated(
    tmp_path, dataset, import_source, client
):
    import_source(write_series(tmp_path, make_pet_series()))
    dataset.arms.update(origin="inserted")
    image = next(build_dicom_images(get_primary_volume(dataset.cases.get())))
    assert image.SeriesDescription.startswith("Synthetic lesions, Derived")
    assert "Real scans, synthetic lesions" in client.get(dataset.get_absolute_url()).text


def test_exported_dicom_is_valid_labelled_and_preserves_values(tmp_path, client, stimulus):
    paths = export_dicom(client, stimulus, tmp_path / "out")
    for path in (paths[0], paths[-1]):
        result = subprocess.run(
            [require_program("dciodvfy"), path], capture_output=True, errors="replace"
        )
        assert "PETImage" in result.stderr
        assert "Error" not in result.stderr, result.stderr
    first = pydicom.dcmread(paths[0])
    assert first.ImageType[0] == "DERIVED"
    assert first.SeriesDescription == "AI-processed, research only: VHC"
    options = [code.CodeValue for code in first.DeidentificationMethodCodeSequence]
    assert options == ["113100", "113105", "113107", "113108"]  # descriptions, times, age and sex
    assert "BurnedInAnnotation" not in first  # the pixels are not searched for text
    stored, reloaded = load_volume(stimulus), load_source(tmp_path / "out")
    assert is_same_grid(stored, reloaded, tolerance_voxels=1e-4)
    np.testing.assert_allclose(reloaded.voxels_zyx, stored.voxels_zyx, atol=1e-4)


def test_exported_nifti_is_exact(tmp_path, client, stimulus):
    (path := tmp_path / "a.nii.gz").write_bytes(
        client.get(f"/stimuli/{stimulus.pk}/file/").getvalue()
    )
    assert is_same_grid(read_volume(path), load_volume(stimulus))
    assert (read_volume(path).voxels_zyx == load_volume(stimulus).voxels_zyx).all()


def test_an_export_that_a_vendor_returns_finds_its_case(tmp_path, dataset, import_source, client):
    import_source(
        write_series(tmp_path / "in", make_pet_series() + make_pet_series(make_suv_pattern() * 2))
    )
    case = dataset.cases.last()
    drug = pydicom.dcmread(export_dicom(client, get_primary_volume(case), tmp_path / "out")[0])[
        0x00540016
    ][0]
    assert (drug.RadionuclideTotalDose, drug.RadiopharmaceuticalStartTime) == (350e6, "110000")
    import_source(tmp_path / "out", arm="Returned")
    assert dataset.arms.get(name="Returned").stimuli.get().case == case


@pytest.mark.parametrize("form", ["files", "dicom"])
def test_arm_export_and_import_round_trip(tmp_path, dataset, import_source, client, form):
    pets = make_pet_series() + make_pet_series(make_suv_pattern() * 2, PatientID="P2")
    import_source(write_series(tmp_path / "in", pets))
    response = client.get(f"/api/arms/{dataset.arms.get().pk}/{form}/")
    (path := tmp_path / "arm.zip").write_bytes(response.getvalue())
    import_source(path, arm="Returned")
    assert get_scale_factors(dataset) == [{"Standard": n, "Returned": n} for n in (1, 2)]


def test_shared_patient_id_is_reported_and_exports_keep_each_sex(tmp_path, dataset, import_source):
    pets = make_pet_series(PatientSex="F", PatientAge="006M") + make_pet_series(PatientSex="M")
    outcomes = import_source(write_series(tmp_path, pets))
    assert ["other sex" in outcome.detail for outcome in outcomes] == [False, True]
    girl, man = (next(build_dicom_images(get_primary_volume(case))) for case in dataset.cases.all())
    assert (girl.PatientSex, girl.PatientAge, man.PatientSex) == ("F", "006M", "M")
