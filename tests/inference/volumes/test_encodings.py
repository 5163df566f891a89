"""Every encoding of a series loads as the same volume."""

import shutil
import struct
import tarfile

import highdicom
import numpy as np
import pytest
from pydicom import dcmwrite, uid
from pydicom.tag import Tag

from inference.errors import InputError
from inference.volumes.archives import SourceFile
from inference.volumes.dicom import index
from inference.volumes.dicom.header import HeaderReader
from inference.volumes.inspection import inspect_source
from inference.volumes.sources import load_scan, load_volume
from tests.support.dicom import (
    BQML_PER_SUV,
    make_image_series,
    make_item,
    make_pet_series,
    make_suv_pattern,
    set_tags,
    write_series,
)

IMPLICIT, EXPLICIT = uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian
TRUNCATION_ERRORS = (EOFError, OSError, struct.error)
"""What pydicom raises when a file ends within an element or a sequence."""


def assert_loads_suv_pattern(source):
    np.testing.assert_allclose(load_volume(source).voxels_zyx, make_suv_pattern(), rtol=5e-4)


def use_undefined_lengths(datasets, syntax=EXPLICIT):
    """Give `datasets` sequences of undefined length, as most scanners write them."""
    for dataset in datasets:
        dataset.file_meta.TransferSyntaxUID = syntax
        dataset.ReferencedImageSequence = [
            make_item(ReferencedSOPInstanceUID=dataset.SOPInstanceUID)
        ]
        dataset.IconImageSequence = [make_item(Rows=1, Columns=1)]
        for element in dataset.iterall():
            element.is_undefined_length = element.VR == "SQ"
    return datasets


@pytest.mark.parametrize("kept_bytes", [0, 25_000, 10**6])
@pytest.mark.parametrize("syntax", [IMPLICIT, EXPLICIT, uid.DeflatedExplicitVRLittleEndian])
def test_load_volume_reads_each_syntax_at_any_header_cache_size(
    tmp_path, monkeypatch, syntax, kept_bytes
):
    monkeypatch.setattr(index, "_HEADER_CACHE_BYTES", kept_bytes)
    assert_loads_suv_pattern(
        write_series(tmp_path, use_undefined_lengths(make_pet_series(), syntax))
    )


def test_load_volume_reads_big_endian(tmp_path):
    for number, dataset in enumerate(
        use_undefined_lengths(make_pet_series(), uid.ExplicitVRBigEndian)
    ):
        dataset.PixelData = np.frombuffer(dataset.PixelData, "<i2").byteswap().tobytes()
        dcmwrite(tmp_path / str(number), dataset, enforce_file_format=True)
    assert_loads_suv_pattern(tmp_path)


@pytest.mark.filterwarnings("ignore:Expected")
@pytest.mark.parametrize("declared", [IMPLICIT, EXPLICIT])
def test_load_volume_reads_misdeclared_transfer_syntax(tmp_path, declared):
    for number, dataset in enumerate(use_undefined_lengths(make_pet_series(), declared)):
        dataset.preamble, options = bytes(128), {"little_endian": True, "force_encoding": True}
        dcmwrite(tmp_path / str(number), dataset, implicit_vr=declared != IMPLICIT, **options)
    assert_loads_suv_pattern(tmp_path)


@pytest.mark.parametrize("size", [15_200, 15_400, 15_600, 15_800, 300_000])
def test_parse_header_reads_past_first_block(tmp_path, size):
    datasets = use_undefined_lengths(make_pet_series())
    for dataset in datasets:
        dataset.add_new(0x00291010, "OB", bytes(size))
    assert_loads_suv_pattern(write_series(tmp_path, datasets))


def test_differing_dose_in_one_slice_is_detected(tmp_path):
    datasets = make_pet_series(RadionuclideTotalDose=lambda number: 300e6 if number == 3 else 350e6)
    with pytest.raises(InputError, match="disagree"):
        load_volume(write_series(tmp_path, use_undefined_lengths(datasets)))


@pytest.mark.parametrize("syntax", [IMPLICIT, EXPLICIT])
def test_header_cache_does_not_change_intact_or_truncated_reads(tmp_path, syntax):
    def read_values(reader, file):
        """Return the elements by tag and `is_truncated`, or the error that truncation causes."""
        try:
            header = reader.read(file)
            drugs = header.get_items("RadiopharmaceuticalInformationSequence")
        except TRUNCATION_ERRORS as error:
            return repr(error)
        layers = [*header.layers, *(drug.layers[0] for drug in drugs)]
        entries = [entry for layer in layers for entry in layer.by_tag.items()]
        return {tag: entry for tag, entry in entries if entry[0] != "SQ"}, layers[0].is_truncated

    pet = make_pet_series(RadionuclideTotalDose=lambda number: 3e8 + number)
    paths = sorted(write_series(tmp_path, use_undefined_lengths(pet, syntax)).iterdir())
    reader, rng, truncated_results = HeaderReader(), np.random.default_rng(0), []
    for number, path in [*enumerate(paths)] * 25:
        span = range(rng.integers(132, path.stat().st_size))
        truncated, intact = SourceFile(path, path, span), SourceFile(path, path)
        truncated_results.append(read_values(reader, truncated))
        assert truncated_results[-1] == read_values(HeaderReader(), truncated)

        elements, is_truncated = read_values(reader, intact)
        assert (elements, is_truncated) == read_values(HeaderReader(), intact)
        assert not is_truncated
        assert float(elements[Tag("RadionuclideTotalDose")][1]) == 3e8 + number
    parsed = [result for result in truncated_results if not isinstance(result, str)]
    assert len(truncated_results) / 2 < len(parsed) < len(truncated_results)
    assert {is_truncated for _, is_truncated in parsed} == {False, True}


def test_end_slice_truncated_within_sequence_is_rejected(tmp_path):
    path = write_series(tmp_path, use_undefined_lengths(make_pet_series())) / "0005.dcm"
    path.write_bytes((content := path.read_bytes())[: content.index(b"20250310100000")])
    with pytest.raises(InputError, match="cut short"):
        load_volume(tmp_path)


@pytest.mark.parametrize("signed", [0, 1])
def test_bits_above_bits_stored_are_masked(tmp_path, signed):
    values = np.rint(make_suv_pattern() * 400) - 900 * signed
    tags = {"BitsStored": 12, "HighBit": 11, "PixelRepresentation": signed}
    datasets = make_image_series(values, slope=1, RescaleIntercept=-1024, **tags)
    for dataset in datasets:
        dataset.PixelData = (np.frombuffer(dataset.PixelData, "<u2") & 0xFFF | 0x4000).tobytes()
    assert (load_volume(write_series(tmp_path, datasets)).voxels_zyx == values - 1024).all()


@pytest.mark.parametrize(
    ("character_set", "text"),
    [("ISO_IR 100", "Ganzkörper"), ("ISO_IR 192", "全身"), (["", "ISO 2022 IR 87"], "全身")],
)
def test_text_is_read_in_its_character_set(tmp_path, character_set, text):
    write_series(
        tmp_path, make_pet_series(SpecificCharacterSet=character_set, SeriesDescription=text)
    )
    assert inspect_source(tmp_path)["series"][0]["description"] == text


def test_load_scan_reads_legacy_converted_enhanced_pet(tmp_path):
    needed = dict.fromkeys(("PatientBirthDate", "AccessionNumber", "ReferringPhysicianName"), "")
    counts = {"Units": "CNTS", "Manufacturer": "Philips", "StudyID": "1", "StudyTime": "100000"}
    datasets = make_pet_series(per_suv=BQML_PER_SUV / 4, **needed | counts)
    for dataset in set_tags(datasets, ImageType=["ORIGINAL", "PRIMARY", "VOLUME"]):
        dataset.private_block(0x7053, "Philips PET Private Group", create=True).add_new(9, "DS", 4)
    converted = highdicom.legacy.LegacyConvertedEnhancedPETImage(
        datasets, uid.generate_uid(), 1, uid.generate_uid(), 1
    )
    scan = load_scan(write_series(tmp_path, [converted]))
    np.testing.assert_allclose(scan.volume.voxels_zyx, make_suv_pattern(), rtol=5e-4)


def test_load_volume_reads_nested_tar(tmp_path):
    inner = shutil.make_archive(
        tmp_path / "a", "tar", write_series(tmp_path / "a", make_pet_series())
    )
    for name, mode in {"b.tar": "w", "b.tgz": "w:gz"}.items():
        with tarfile.open(tmp_path / name, mode) as outer:
            outer.add(inner, "inner.tar")
        assert_loads_suv_pattern(tmp_path / name)
