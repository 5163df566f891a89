"""Arms made elsewhere: by folder, by manifest, and as stills and videos."""

import av
import numpy as np
import openpyxl
import pytest
from PIL import Image

from inference.errors import InputError
from studies.datasets.models import Stimulus
from studies.datasets.store import load_still
from tests.support.dataset_factories import (
    get_scale_factors,
    get_statuses,
    save_still,
    save_video,
    save_volume,
    upload_file,
    zip_directory,
)
from tests.support.dicom import get_study_tags, make_pet_series, make_suv_pattern, write_series
from tests.support.jobs import run_jobs

TWO_ARMS = [{"Standard": n, "Vendor": n + 0.5} for n in (1, 2)]


@pytest.fixture
def pets(tmp_path, import_source):
    series = {n: make_pet_series(make_suv_pattern() * n, PatientID=f"PET_{n}") for n in (1, 2)}
    import_source(write_series(tmp_path / "first", series[1] + series[2]))
    return series


@pytest.mark.parametrize("link", ["frame", "patient", "file named by ID", "file named by label"])
def test_a_vendors_arm_finds_its_cases(tmp_path, dataset, import_source, pets, link):
    directory = tmp_path / "vendor"
    for n, pet in pets.items():
        values = make_suv_pattern() * (n + 0.5)
        if link == "file named by ID":
            save_volume(directory / f"PET_{n}.nii", values)
        elif link == "file named by label":
            save_volume(
                directory / f"{dataset.cases.order_by('created_at')[n - 1].label}_vendor.nii",
                values,
            )
        else:
            tags = get_study_tags(pet[0]) if link == "frame" else {"PatientID": f"PET_{n}"}
            write_series(directory / str(n), make_pet_series(values, **tags))
    import_source(directory, arm="Vendor")
    assert get_scale_factors(dataset) == TWO_ARMS
    assert all(
        len({str(s.geometry) for s in case.stimuli.all()}) == 1 for case in dataset.cases.all()
    )


def test_other_study_of_patient_is_rejected_as_arm(tmp_path, dataset, import_source, pets):
    later = make_pet_series(PatientID="PET_1", spacing_mm=(4, 4, 5))
    assert (
        "another study"
        in import_source(write_series(tmp_path / "b", later), arm="Vendor")[0].detail
    )
    assert dataset.arms.count() == 1


def test_reconstructions_in_arm_directories_form_one_case(unpacked, dataset, import_source):
    import_source(unpacked("data/pet/nema_iq_two_recons.tar.xz"), arm_folders=True)
    assert [s.arm.name for s in dataset.cases.get().stimuli.all()] == ["pet_recon_1", "pet_recon_2"]


def test_preview_stores_nothing_and_confirmation_renames_arms(
    tmp_path, dataset, client, stored_files
):
    for n in (1, 2):
        save_volume(tmp_path / "all" / "low dose" / f"p{n}.nii", make_suv_pattern() * n)
        save_volume(tmp_path / "all" / "AI" / f"p{n}_ai.nii", make_suv_pattern() * (n + 0.5))
    file_import = upload_file(
        client, dataset, zip_directory(tmp_path), arm_folders=True, preview=True
    )
    assert not dataset.cases.exists()
    assert not dataset.arms.exists()
    assert "all/AI/p2_ai.nii" in client.get(file_import.get_absolute_url()).text
    preview = client.get(f"/api/imports/{file_import.pk}/preview/").json()
    assert preview["arms"] == ["low dose", "AI"]
    confirm = f"/imports/{file_import.pk}/confirm/"
    assert client.post(confirm, {"arm": ["Same", "same"]}).status_code == 400
    client.post(confirm, {"arm": ["Standard", "Vendor"]})
    run_jobs()
    assert get_scale_factors(dataset) == TWO_ARMS
    assert not [path for path in stored_files() if "uploads" in path.parts]


@pytest.mark.parametrize("form", ["csv", "semicolons", "xlsx"])
def test_manifest_assigns_case_and_arm(tmp_path, dataset, import_source, pets, form):
    directory = tmp_path / "delivery"
    save_volume(directory / "out" / "x.nii", make_suv_pattern() * 1.5)
    write_series(directory / "y", make_pet_series(make_suv_pattern() * 2.5, PatientID="anonymous"))
    save_volume(directory / "unlisted.nii")
    rows = [
        ["Arm", "Case ID", "File name"],
        ["Vendor", "pet_1", "C:\\Users\\me\\OUT\\x.nii"],
        [],
        ["vendor. ", "PET_2", "./y/"],
        ["Vendor", "PET_3", "gone.nii"],
    ]
    if form == "xlsx":
        workbook = openpyxl.Workbook()
        for row in [["Delivery of March"], *rows]:
            workbook.active.append(row)
        workbook.save(directory / "list.xlsx")
    else:
        separator, encoding = (",", "utf-8") if form == "csv" else (";", "utf-8-sig")
        (directory / "list.CSV").write_text("\n".join(map(separator.join, rows)), encoding)
    problems = [o.detail for o in import_source(directory) if o.status == "unusable"]
    assert get_scale_factors(dataset) == TWO_ARMS
    assert len(problems) == 2
    assert "names no image" in problems[0]
    assert problems[1] == "It is not in the manifest."


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("list.csv", "file,case,arm\na.nii,Renée,AI".encode("cp1252"), "“CSV UTF-8”"),
        ("list.txt", "file\tcase\tarm\na.nii\tP1\tAI".encode("utf-16"), "“CSV UTF-8”"),
        ("list.csv", b"file,case,arm\na.nii,Doe, J,AI", "Row 2 has more cells"),
        ("list.csv", b"file,number,algorithm\na.nii,P1,AI", "lacks “case”"),
        ("list.csv", b"file,case,arm\n", "no rows"),
        ("Manifest.xls", b"\xd0\xcf\x11\xe0", ".xlsx"),
    ],
)
def test_a_manifest_that_cannot_be_read_stops_the_import(
    tmp_path, import_source, name, content, cause
):
    (save_volume(tmp_path / "a.nii").parent / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        import_source(tmp_path)


@pytest.mark.parametrize("typed", ["P7", "out/p7", '"""C:\\out\\p7.nii.gz"""'])
def test_manifest_accepts_windows_paths(tmp_path, import_source, typed):
    save_volume(tmp_path / "out" / "p7.nii.gz")
    (tmp_path / "manifest.csv").write_text(f"file,case,arm\n{typed},A,AI")
    assert get_statuses(import_source(tmp_path)) == ["added"]


def test_tables_other_than_manifest_are_ignored(tmp_path, import_source):
    save_volume(tmp_path / "a.nii")
    (tmp_path / "cohort.csv").write_text("file,case,outcome\na.nii,Renée,sarcoma", "cp1252")
    (tmp_path / "MANIFEST.txt").write_text("id\tfilename\tmd5\n1\ta.nii\t0")
    outcomes = import_source(tmp_path)
    assert get_statuses(outcomes) == ["added", "ignored"]
    assert "columns file, case and arm" in outcomes[1].detail


def test_stills_import_from_arm_directories(tmp_path, dataset, import_source):
    for grey, name in enumerate(
        ["noisy/skull.png", "noisy/hip.png", "AI/Skull.PNG", "AI/hip.jpg"], 1
    ):
        save_still(tmp_path / name, 50 * grey)
    (tmp_path / "AI" / "broken.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    assert get_statuses(import_source(tmp_path, keep_names=True)) == ["added"] * 4 + ["unusable"]
    greys = {(s.case.label, s.arm.name): load_still(s).mean() for s in Stimulus.objects.all()}
    assert greys == {
        ("skull", "noisy"): 50,
        ("hip", "noisy"): 100,
        ("skull", "AI"): 150,
        ("hip", "AI"): 200,
    }


def test_stills_convert_16_bit_alpha_and_exif_orientation(tmp_path, dataset, import_source):
    Image.fromarray(np.full((4, 6), 100 * 257, np.uint16)).save(tmp_path / "deep.png")
    Image.new("RGBA", (6, 4), (200, 200, 200, 128)).save(tmp_path / "clear.png")
    (exif := Image.Exif())[0x0112] = 6
    Image.new("L", (4, 6), 100).save(tmp_path / "turned.jpg", exif=exif)
    import_source(tmp_path)
    stills = [load_still(stimulus) for stimulus in Stimulus.objects.all()]
    assert [(still.shape, still.mean()) for still in stills] == [((4, 6, 3), 100)] * 3


@pytest.mark.parametrize(
    ("name", "codec", "pixel_format"),
    [
        ("a.mp4", "libx264", "yuv420p"),
        ("a.webm", "libvpx-vp9", "yuv420p"),
        ("a.avi", "rawvideo", "bgr24"),
        ("a.MOV", "png", "rgb24"),
        ("a.mpg", "mpeg2video", "yuv420p"),
    ],
)
def test_a_video_keeps_its_frames_and_loses_its_metadata(
    tmp_path, import_source, name, codec, pixel_format
):
    save_video(tmp_path / name, codec, pixel_format, title="Planted")
    import_source(tmp_path)
    stimulus = Stimulus.objects.get()
    assert stimulus.geometry == {"width": 64, "height": 48, "frames": 12, "fps": 25}
    assert b"Planted" not in stimulus.file.read()
    with av.open(stimulus.file.path) as video:
        greys = [frame.to_ndarray(format="rgb24").mean() for frame in video.decode(video=0)]
    assert greys == pytest.approx(range(0, 240, 20), abs=4)
    assert get_statuses(import_source(tmp_path)) == ["already there"]


def test_truncated_video_and_playlist_are_rejected(tmp_path, dataset, import_source):
    save_video(video_path := tmp_path / "whole.mp4", "libx264")
    (directory := tmp_path / "in").mkdir()
    (directory / "cut.mp4").write_bytes(video_path.read_bytes()[:900])
    (directory / "list.mp4").write_text(f"ffconcat version 1.0\nfile '{video_path}'\n")
    assert get_statuses(import_source(directory)) == ["unusable"] * 2
    assert not dataset.cases.exists()
