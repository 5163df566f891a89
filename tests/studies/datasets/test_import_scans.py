import json
from itertools import count

import numpy as np
import pytest

from inference.errors import InputError
from inference.volumes.volume import Geometry
from studies.core.jobs.execution import JobInterrupted
from studies.datasets.importing.execution import import_path
from studies.datasets.models import Subject
from studies.datasets.regions import get_region_mask
from studies.datasets.services import create_dataset
from studies.datasets.store import get_primary_volume, load_ct, load_volume
from tests.support.commands import run_readroom
from tests.support.dataset_factories import (
    GRID,
    get_scale_factors,
    get_statuses,
    make_box_mask,
    make_ct_values,
    save_volume,
)
from tests.support.dicom import (
    get_study_tags,
    make_image_series,
    make_pet_series,
    make_structure_set,
    make_suv_pattern,
    write_series,
)


def make_outline(pet, name="GTV", right=3.5):
    corners = [(0.5, 0.5), (right, 0.5), (right, 2.5), (0.5, 2.5)]
    contours = [GRID.to_patient_mm([(i, j, k) for i, j in corners]) for k in (1, 2)]
    return make_structure_set(pet, {name: contours})


def test_a_pet_ct_study_becomes_one_case(tmp_path, dataset, import_source):
    pet = make_pet_series()
    scan = get_study_tags(pet[0])
    datasets = [
        *make_image_series(make_ct_values()[:3], slope=1, **scan),
        *make_image_series(make_ct_values(), slope=1, **scan),
        *make_pet_series(Units="PROPCNTS", SeriesDescription="WB NAC", **scan),
        *pet,
        *make_outline(pet),
    ]
    outcomes = import_source(write_series(tmp_path, datasets))
    case = dataset.cases.get()
    assert get_scale_factors(dataset) == [{"Standard": 1}]
    assert (load_ct(case).voxels_zyx == make_ct_values()).all()
    assert [(r.name, r.kind, r.voxel_count) for r in case.regions.all()] == [("GTV", "lesion", 12)]
    subject = case.subject
    assert (subject.sex, subject.age_years, subject.weight_kg, case.dose_bq) == ("F", 61, 70, 350e6)
    assert [o.detail for o in outcomes if o.status == "unusable"] == [
        "It is not corrected for attenuation, and its study has a PET that is."
    ]


def test_import_reports_unusable_items_and_stores_the_others(tmp_path, dataset, import_source):
    incomplete = make_pet_series(PatientID="P2")
    write_series(tmp_path / "a", make_pet_series())
    write_series(
        tmp_path / "b",
        incomplete[:2]
        + incomplete[3:]
        + make_image_series(make_ct_values(), **get_study_tags(incomplete[0])),
    )
    (tmp_path / "c.nii.gz").write_bytes(b"not an image")
    causes = " ".join(o.detail for o in import_source(tmp_path) if o.status == "unusable")
    assert all(
        cause in causes for cause in ("slice is missing", "damaged", "PET that it goes with")
    )
    assert dataset.cases.count() == Subject.objects.count() == 1


def test_an_interrupted_import_is_repeated_without_duplicates(
    tmp_path, dataset, import_source, stored_files
):
    for n in (1, 2, 3):
        pet = make_pet_series(make_suv_pattern() * n, PatientID=f"P{n}")
        write_series(
            tmp_path / str(n),
            pet + make_outline(pet) + make_image_series(make_ct_values(), **get_study_tags(pet[0])),
        )
        save_volume(tmp_path / f"file{n}.nii", make_suv_pattern() * (n + 3))
    for stop_after in (2, 5, 8):
        calls = count(-stop_after - 39)  # one call for each file, then one for each item

        def report_progress(done, total, calls=calls):
            if next(calls) == 0:
                raise JobInterrupted

        with pytest.raises(JobInterrupted):
            import_path(dataset, tmp_path, report_progress=report_progress)
    import_source(tmp_path)
    files = stored_files()
    assert set(get_statuses(import_source(tmp_path))) == {"already there"}
    assert get_scale_factors(dataset) == [{"Standard": n} for n in range(1, 7)]
    assert stored_files() == files
    assert len(files) == 6 * 2 + 3


def test_later_mask_and_ct_match_existing_case(tmp_path, dataset, import_source):
    pets = [make_pet_series(PatientID=name) for name in ("P1", "P2", "P2")]
    import_source(write_series(tmp_path / "pet", [image for pet in pets for image in pet]))
    late = make_outline(pets[2]) + make_image_series(make_ct_values(), **get_study_tags(pets[2][0]))
    save_volume(write_series(tmp_path / "late", late) / "p1_liver.nii.gz", make_box_mask(5))
    assert get_statuses(import_source(tmp_path / "late")) == ["added"] * 3
    summaries = {
        (case.subject.cases.count(), bool(case.ct), *case.regions.values_list("kind", flat=True))
        for case in dataset.cases.all()
    }
    assert summaries == {(1, False, "liver"), (2, False), (2, True, "lesion")}


def test_a_lesion_that_is_drawn_twice_counts_once(tmp_path, dataset, import_source):
    pet = make_pet_series()
    import_source(
        write_series(tmp_path, pet + make_outline(pet) + make_outline(pet, "GTV CT", 4.5))
    )
    assert [region.kind for region in dataset.cases.get().regions.all()] == ["lesion", "other"]


def test_pseudonyms_repeat_within_a_project_and_differ_between_projects(tmp_path, cast, dataset):
    other_project = cast.outsider.memberships.get().project
    targets = [dataset, create_dataset(cast.project, None), create_dataset(other_project, None)]
    write_series(tmp_path, make_pet_series())
    for target in targets:
        import_path(target, tmp_path)
    first, second, third = (target.cases.get().subject for target in targets)
    assert first == second
    assert first.label != third.label


@pytest.mark.parametrize(
    ("image", "mask", "ct"),
    [
        ("P{}/PET_image.nii.gz", "P{}/PET_mask.nii.gz", "P{}/CT_image.nii.gz"),
        ("p{}.nii", "p{}_mask.nii", "p{}_ct.nii"),
        (
            "imagesTr/case_00{}_0001.nii.gz",
            "labelsTr/case_00{}.nii.gz",
            "imagesTr/case_00{}_0000.nii.gz",
        ),
        ("pat{}/study/SUV.nii.gz", "pat{}/study/SEG.nii.gz", "pat{}/study/CTres.nii.gz"),
        ("{}/pet.nrrd", "{}/lesion_1.nrrd", "{}/ct.nrrd"),
        ("pet/image_0{}.mha", "masks/mask_0{}.mha", "ct/image_0{}.mha"),
        ("liver_{}.nii", "labels/liver_{}.nii", "CT/liver_{}.nii"),
        ("Case {}.NII", "case {} - Tumour 2.nii", "Case {} CT.nii"),
    ],
)
def test_volume_files_find_their_masks_and_ct(tmp_path, dataset, import_source, image, mask, ct):
    for n in (1, 2, 3):
        save_volume(tmp_path / image.format(n), make_suv_pattern() * n)
        save_volume(tmp_path / mask.format(n), make_box_mask(n))
        save_volume(tmp_path / ct.format(n), make_ct_values() + n)
    outcomes = import_source(tmp_path)
    assert get_statuses(outcomes) == ["added"] * 9, outcomes
    assert Subject.objects.count() == 3
    for case in dataset.cases.all():
        volume = load_volume(get_primary_volume(case))
        n = round(volume.voxels_zyx.max() / make_suv_pattern().max())
        assert volume.units == "SUVbw"
        assert (get_region_mask(case.regions.get(), volume) == make_box_mask(n)).all()
        assert (load_ct(case).voxels_zyx == make_ct_values() + n).all()


@pytest.mark.parametrize(
    ("image", "mask"),
    [("p1.nii", "p2_mask.nii"), ("p1/pet.nii", "p2/mask.nii"), ("p1/pet.nii", "masks/p2.nii")],
)
def test_a_mask_never_goes_to_another_patient(tmp_path, dataset, import_source, image, mask):
    save_volume(tmp_path / image)
    save_volume(tmp_path / mask, make_box_mask(2))
    assert get_statuses(import_source(tmp_path)) == ["added", "unusable"]
    assert not dataset.cases.get().regions.exists()


def test_a_mask_beside_dicom_gives_a_region_for_each_label(tmp_path, dataset, import_source):
    write_series(tmp_path / "scan" / "PT", make_pet_series())
    save_volume(
        tmp_path / "scan" / "mask" / "drawn_by_hand_mask.nii",
        make_box_mask(2) + 2 * np.roll(make_box_mask(3), 5),
    )
    import_source(tmp_path)
    regions = dataset.cases.get().regions.all()
    assert [(r.name, r.voxel_count) for r in regions] == [("Lesion 1", 8), ("Lesion 2", 12)]


def test_mask_outside_scan_is_rejected(tmp_path, import_source):
    save_volume(tmp_path / "p1.nii")
    save_volume(
        tmp_path / "p1_mask.nii", make_box_mask(2), Geometry(GRID.spacing_mm, (500.0, 0.0, 0.0))
    )
    assert "covers no voxel" in import_source(tmp_path)[-1].detail


@pytest.mark.parametrize(
    ("name", "voxels", "options", "units"),
    [
        ("a.nii", make_suv_pattern() * 5000, {}, "arbitrary"),
        ("a_T1.nii", make_suv_pattern(), {}, "arbitrary"),
        ("a.nii", make_ct_values(), {}, "HU"),
        ("a_ct.nii", make_ct_values(), {}, "HU"),
        ("a_T1.nii", make_suv_pattern(), {"file_units": "SUVbw"}, "SUVbw"),
    ],
)
def test_file_units_are_inferred_unless_specified(
    tmp_path, dataset, import_source, name, voxels, options, units
):
    import_source(save_volume(tmp_path / name, voxels), **options)
    assert get_primary_volume(dataset.cases.get()).units == units


def test_becquerels_cannot_be_declared_to_be_suv(tmp_path, import_source):
    outcomes = import_source(
        save_volume(tmp_path / "a.nii", make_suv_pattern() * 5000), file_units="SUVbw"
    )
    assert "cannot be SUV" in outcomes[0].detail


def test_import_does_not_overwrite_image_with_same_name(tmp_path, dataset, import_source):
    import_source(save_volume(tmp_path / "p1.nii"))
    assert (
        "another image"
        in import_source(save_volume(tmp_path / "p1.nii", make_suv_pattern() * 2))[0].detail
    )
    assert get_scale_factors(dataset) == [{"Standard": 1}]


def test_directory_without_images_is_rejected(tmp_path, import_source):
    (tmp_path / "notes.txt").write_text("nothing")
    with pytest.raises(InputError, match="Nothing here can be imported"):
        import_source(tmp_path)


def test_the_public_lesion_crops_become_cases_with_their_lesions(unpacked, dataset, import_source):
    outcomes = import_source(unpacked("data/pet/sts_lesion_crops.tar.xz"), keep_names=True)
    assert "unusable" not in get_statuses(outcomes)
    assert dataset.arms.get().stimuli.filter(units="SUVbw").count() == 34
    assert {case.regions.get().kind for case in dataset.cases.all()} == {"lesion"}
    assert dataset.cases.get(label="STS_001").regions.get().voxel_count == 5095


def test_the_command_imports_into_the_only_project(tmp_path):
    home, source = tmp_path / "home", write_series(tmp_path / "pet", make_pet_series())
    refused = run_readroom("import", source, "--dataset", "A", check=False, READROOM_HOME=home)
    assert "no project yet" in refused.stderr
    script = "from studies.core.models import Project; Project.objects.create(name='P')"
    run_readroom("manage", "shell", "-c", script, READROOM_HOME=home)
    result = run_readroom("import", source, "--dataset", "A", "--json", READROOM_HOME=home)
    assert [outcome["status"] for outcome in json.loads(result.stdout)["outcomes"]] == ["added"]


@pytest.mark.parametrize(
    ("patient_id", "name", "subjects"),
    [("ANONYMOUS", "Anonymized^Patient", 2), ("-", "", 2), ("ANON7", "Anonymous", 1)],
)
def test_placeholder_patient_id_does_not_merge_subjects(
    tmp_path, dataset, import_source, patient_id, name, subjects
):
    tags = {"PatientID": patient_id, "PatientName": name}
    first, second = make_pet_series(**tags), make_pet_series(**tags)
    ct = make_image_series(make_ct_values(), slope=1, **get_study_tags(first[0]) | tags)
    import_source(write_series(tmp_path, first + second + ct))
    assert (dataset.cases.count(), dataset.cases.exclude(ct="").count()) == (2, 1)
    assert len({case.subject_id for case in dataset.cases.all()}) == subjects
