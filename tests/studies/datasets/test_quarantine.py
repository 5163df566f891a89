from pydicom import uid

from studies.datasets.store import load_ct, load_still
from tests.support.dataset_factories import get_scale_factors, get_statuses, make_ct_values
from tests.support.dicom import (
    ABSENT,
    get_study_tags,
    make_image_series,
    make_pet_series,
    write_series,
)


def test_burned_in_text_on_one_slice_holds_the_series_until_it_is_released(
    tmp_path, dataset, import_source, client
):
    write_series(
        tmp_path, make_pet_series(BurnedInAnnotation=lambda index: "YES" if index == 4 else "NO")
    )
    assert (
        get_statuses(import_source(tmp_path)) == get_statuses(import_source(tmp_path)) == ["held"]
    )
    assert not dataset.cases.exists()
    held = dataset.held.get()
    assert "burned" in client.get(f"/datasets/{dataset.pk}/held/").text
    assert client.get(f"/held/{held.pk}/preview/").getvalue().startswith(b"\x89PNG")
    client.post(f"/held/{held.pk}/release/")
    assert get_scale_factors(dataset) == [{"Standard": 1}]
    assert get_statuses(import_source(tmp_path)) == ["already there"]
    assert not dataset.held.exists()


def test_a_released_ct_joins_its_pet_and_a_capture_does_not(
    tmp_path, dataset, import_source, client
):
    pet = make_pet_series()
    capture = {"SOPClassUID": uid.SecondaryCaptureImageStorage, **get_study_tags(pet[0])}
    screen = make_pet_series(ImagePositionPatient=ABSENT, **capture)[:1]
    import_source(
        write_series(
            tmp_path, screen + pet + make_image_series(make_ct_values(), slope=1, **capture)
        )
    )
    assert not dataset.cases.get().ct
    for held in dataset.held.all():
        client.post(f"/held/{held.pk}/release/")
    assert (load_ct(dataset.cases.get()).voxels_zyx == make_ct_values()).all()
    assert "PET series" in dataset.held.get().title


def test_captures_become_stills_or_are_deleted(
    unpacked, dataset, import_source, client, stored_files, django_capture_on_commit_callbacks
):
    assert (
        get_statuses(import_source(unpacked("data/dicom/non_ascii_names.tar.xz"))).count("held")
        == 6
    )
    with django_capture_on_commit_callbacks(execute=True):
        client.post(f"/held/{dataset.held.first().pk}/release/")
        client.post(f"/datasets/{dataset.pk}/held/discard/")
    assert load_still(dataset.cases.get().stimuli.get()).shape == (32, 32, 3)
    assert len(stored_files()) == 2
