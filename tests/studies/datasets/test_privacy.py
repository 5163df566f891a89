"""Identifiers in every tag and file name reach nothing that a running site stores or sends."""

import gzip
import io
import re
import zipfile

import pytest
import SimpleITK as sitk
from django.db import connection
from playwright.sync_api import expect
from pydicom import DataElement, uid
from pydicom.datadict import DicomDictionary

from studies.core.models import Job
from tests.support.browser import assert_accessible, sign_in
from tests.support.commands import run_readroom
from tests.support.dataset_factories import make_box_mask, make_ct_values, save_still, save_volume
from tests.support.dicom import (
    make_image_series,
    make_item,
    make_pet_series,
    make_structure_set,
    write_series,
)
from tests.support.importing import choose_files, import_dataset, wait_for_import
from tests.support.requirements import REPOSITORY_ROOT
from tests.support.site import run_site, wait_until

NAME, NUMBER, DATE = "Zebediah", "987654321", "19470623"
IDENTIFIER_PATTERN = re.compile(f"{NAME}|{NUMBER}|{DATE}|1947-06-23".encode(), re.IGNORECASE)
VALUES = {
    **dict.fromkeys(["AE", "CS", "LO", "LT", "PN", "SH", "ST", "UC", "UR", "UT"], NAME),
    **dict.fromkeys(["DS", "IS"], NUMBER),
    "UI": f"1.2.{NUMBER}",
    "DA": DATE,
    "DT": f"{DATE}110000",
    "OB": NAME.encode(),
    "UN": NAME.encode(),
}
STRUCTURAL = {"NumberOfFrames", "SpecificCharacterSet", "RescaleType", "SUVType"}


def insert_identifiers(datasets, series):
    """Fill every tag of the standard that the image does not need, and replace its identifiers."""
    elements = [
        DataElement(tag, vr, VALUES[vr])
        for tag, (vr, _, _, _, keyword) in DicomDictionary.items()
        if vr in VALUES and 0x0008 <= tag >> 16 < 0x7FE0 and keyword not in STRUCTURAL
    ]
    for index, dataset in enumerate(datasets):
        for element in elements:
            dataset.setdefault(element.tag, element)
        for keyword in ("PatientID", "PatientName", "Manufacturer", "PatientSex", "PatientAge"):
            setattr(dataset, keyword, NAME)
        for keyword in ("StudyDate", "SeriesDate", "AcquisitionDate"):
            setattr(dataset, keyword, DATE)
        dataset.StudyInstanceUID = dataset.FrameOfReferenceUID = f"1.2.{NUMBER}"
        dataset.SeriesInstanceUID, dataset.SeriesNumber = f"1.2.{NUMBER}.{series}", NUMBER
        dataset.SOPInstanceUID = f"1.2.{NUMBER}.{series}.{index}"
        dataset.OtherPatientIDsSequence = [make_item(PatientID=NAME)]
        dataset.private_block(0x0011, NAME, create=True).add_new(1, "LO", NAME)
        dataset.preamble = NAME.encode().ljust(128)
        dataset.file_meta.SourceApplicationEntityTitle = NAME
    return datasets


def write_identified_files(directory):
    drug = {"Radiopharmaceutical": NAME, "RadiopharmaceuticalStartDateTime": f"{DATE}100000"}
    pet = insert_identifiers(make_pet_series(**drug), 1)
    outline = make_structure_set(
        pet, {f"GTV {NAME} {NUMBER}": [[(-18, -28, 103), (0, -28, 103), (0, -9, 103)]]}
    )
    series = [
        pet,
        outline,
        insert_identifiers(make_image_series(make_ct_values(), slope=1), 2),
        insert_identifiers(make_pet_series(Units=NAME, DecayCorrection=NAME, SUVType=NAME), 3),
        insert_identifiers(make_pet_series(), 4)[::2][:2]
        + insert_identifiers(make_pet_series(), 4)[3:],
        insert_identifiers(make_pet_series(SOPClassUID=uid.SecondaryCaptureImageStorage), 5),
        insert_identifiers(make_image_series(make_ct_values(), Modality=NAME, RescaleSlope=1), 6),
    ]
    for number, datasets in enumerate(series):
        write_series(directory / f"{NAME} {number}", datasets, NAME + "{}")
    image = sitk.ReadImage(save_volume(path := directory / f"{NAME}_{NUMBER}.nii"))
    image.SetMetaData("ITK_FileNotes", NAME)
    sitk.WriteImage(image, path)
    save_volume(directory / f"{NAME}_{NUMBER}_mask.nii.gz", make_box_mask(2))
    for broken in ("nii", "mha", "nrrd", "zip", "dcm"):
        (directory / f"{NAME}.{broken}").write_bytes(bytes(128) + b"DICM" + NAME.encode())
    return directory


def find_identifiers(name, content):
    if content[:2] == b"\x1f\x8b":
        content = gzip.decompress(content)
    elif content[:4] == b"PK\x03\x04":
        archive = zipfile.ZipFile(io.BytesIO(content))
        content = b"".join(inner.encode() + archive.read(inner) for inner in archive.namelist())
    return [(name, hit) for hit in IDENTIFIER_PATTERN.findall(name.encode() + content)]


def has_active_job(page, url):
    jobs = page.request.get(f"{url}/api/jobs/").json()["results"]
    return any(job["state"] in Job.ACTIVE for job in jobs)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_identifiers_reach_no_response_or_stored_file(tmp_path, page):
    home, source = tmp_path / "home", write_identified_files(tmp_path / NAME)
    assert {bool(find_identifiers("", path.read_bytes())) for path in source.glob("*/*")} == {True}
    for arm in ("a", "b"):
        save_still(tmp_path / "stills" / arm / f"{NAME}.jpg", 90, comment=NAME)
    (scratch := home / "tmp").mkdir(parents=True)
    with run_site(home, TMPDIR=scratch) as url:
        script = "from tests.support.users import create_project_users; create_project_users()"
        run_readroom(
            "manage", "shell", "-c", script, READROOM_HOME=home, PYTHONPATH=REPOSITORY_ROOT
        )
        sign_in(page, url, "coordinator@example.org")
        page.get_by_role("link", name="Test project").click()
        assert_accessible(page)
        import_dataset(page, source, "Planted")
        assert_accessible(page)
        page.get_by_label("Label, Patient ID").fill(NAME)
        page.get_by_role("button", name="Find").click()
        expect(page.locator(".cases a")).to_have_count(3)
        page.get_by_role("link", name="Look at the held images").click()
        page.get_by_role("button", name="Release").click()
        page.get_by_role("link", name="Datasets").click()
        choose_files(page, tmp_path / "stills")
        expect(page.get_by_text(f"a/{NAME}.jpg")).to_be_visible()
        assert_accessible(page)
        wait_for_import(page)
        # The page shows the outcomes before the job deletes the upload.
        wait_until(lambda: not has_active_job(page, url), description="the jobs")

        lists = ("cases", "stimuli", "regions", "imports", "jobs")
        responses = {kind: page.request.get(f"{url}/api/{kind}/") for kind in lists}
        assert (responses["cases"].json()["count"], responses["regions"].json()["count"]) == (6, 4)
        for stimulus in responses["stimuli"].json()["results"]:
            for form in ["file", "dicom"] if stimulus["units"] == "SUVbw" else ["file"]:
                responses[stimulus["id"] + form] = page.request.get(
                    f"{url}/api/stimuli/{stimulus['id']}/{form}/"
                )
        assert all(response.ok for response in responses.values())
        leaks = [
            find_identifiers(str(response.headers), response.body())
            for response in responses.values()
        ]
    # A watchdog removes each process's scratch directory after that process has exited.
    wait_until(lambda: not any((home / "scratch").iterdir()), description="scratch removal")
    stored_paths = [path for path in home.rglob("*") if path.is_file()]
    suffixes = {path.suffix for path in stored_paths}
    assert {".log", ".npy", ".png"} <= suffixes
    assert ".sqlite3" in suffixes or connection.vendor == "postgresql"
    leaks += [
        find_identifiers(str(path.relative_to(home)), path.read_bytes()) for path in stored_paths
    ]
    assert [leak for leak in leaks if leak] == []
