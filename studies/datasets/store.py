"""Stores and loads the cases and stimuli of a dataset.

Storing is idempotent: identical content returns the existing stimulus. Different content replaces
it under a new id, unless a study uses it.
"""

import hashlib
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

import numpy as np
from django.core.files import File
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import ProtectedError, QuerySet, RestrictedError
from PIL import Image

from inference.errors import InputError
from inference.volumes.orientation import is_same_grid, to_lps
from inference.volumes.volume import Units, Volume
from studies.datasets import previews
from studies.datasets.arrays import ArrayFile, make_empty_volume, read_stored_volume, serialize_grid
from studies.datasets.media_files import Pixels, copy_video, encode_png
from studies.datasets.models import Arm, Case, Dataset, Stimulus, Subject

Provenance = Mapping[str, Any]
STANDARD_ARM = "Standard"
VERSION = version("readroom")


def normalize_arm_name(text: str) -> str:
    """Return `text` with its whitespace collapsed, or raise `InputError` if it is invalid."""
    name = " ".join(text.split())
    if not name or len(name) > 100 or not name.isprintable():
        raise InputError("An arm needs a name of up to 100 characters.")
    return name


@transaction.atomic
def get_or_create_arm(
    dataset: Dataset,
    name: str,
    origin: Arm.Origin | None = None,
    provenance: Provenance | None = None,
    *,
    assign_roles: bool = True,
) -> Arm:
    """Return the arm called `name` in any letter case, and create it if it does not exist.

    An arm that has images of another `origin` raises `InputError`. Without `origin`, any existing
    arm is returned and a new one is `IMPORTED`. The only arm of a dataset is stored as its baseline
    and reference; a caller that creates several arms together passes `assign_roles=False`.
    """
    name, stored_dataset = normalize_arm_name(name), Dataset.objects.filter(pk=dataset.pk)
    stored_dataset.select_for_update(no_key=True).get()
    arms = list(Arm.objects.filter(dataset=dataset))
    arm = next((arm for arm in arms if arm.name.casefold() == name.casefold()), None)
    if arm is None:
        arm = dataset.arms.create(
            name=name, origin=origin or Arm.Origin.IMPORTED, provenance=dict(provenance or {})
        )
        if assign_roles and not arms and origin != Arm.Origin.RENDERED:
            stored_dataset.update(baseline_arm=arm, reference_arm=arm)
            dataset.baseline_arm = dataset.reference_arm = arm
    elif origin and origin != arm.origin:
        if arm.stimuli.exists() or arm.origin == Arm.Origin.DENOISED:
            raise InputError(
                f"The arm {arm} holds other images ({arm.get_origin_display().lower()}). "
                "Give the new arm another name."
            )
        arm.origin, arm.provenance = origin, dict(provenance or {})
        arm.save(update_fields=["origin", "provenance"])
    return arm


def get_or_create_case(
    dataset: Dataset, label: str, subject: Subject | None = None, **subject_fields: Any
) -> Case:
    """Return the case `label`, creating it if needed, by default with a new subject."""
    with transaction.atomic():
        if case := dataset.cases.filter(label=label).first():
            return case
        subject = subject or Subject.objects.create(
            project=dataset.project, label=label, **subject_fields
        )
        return Case.objects.create(dataset=dataset, subject=subject, label=label)


def store_volume(
    case: Case, arm: Arm, volume: Volume, provenance: Provenance | None = None, **fields: Any
) -> Stimulus:
    """Store `volume` in LPS orientation as the stimulus of `case` in `arm`."""
    volume = _normalize_dtype(to_lps(volume))
    # Formats round a grid differently. Arms on one grid must not differ in the last digits.
    grids = case.stimuli.filter(kind=Stimulus.Kind.VOLUME).values_list("geometry", flat=True)
    grid = next(
        (g for g in grids if is_same_grid(volume, make_empty_volume(g))), serialize_grid(volume)
    )
    stimulus = Stimulus(
        case=case, arm=arm, kind=Stimulus.Kind.VOLUME, units=volume.units, geometry=grid, **fields
    )
    thumbnail = previews.render_volume_thumbnail(volume, case.modality)
    return _store_stimulus(stimulus, ArrayFile(volume.voxels_zyx), ".npy", thumbnail, provenance)


def store_still(
    case: Case, arm: Arm, pixels: Pixels, provenance: Provenance | None = None, **fields: Any
) -> Stimulus:
    """Store `pixels` (8-bit RGB, shaped (height, width, 3)) as the stimulus of `case` in `arm`."""
    size = {"width": pixels.shape[1], "height": pixels.shape[0]}
    stimulus = Stimulus(case=case, arm=arm, kind=Stimulus.Kind.STILL, geometry=size, **fields)
    content = ContentFile(encode_png(pixels))
    return _store_stimulus(
        stimulus, content, ".png", previews.render_still_thumbnail(pixels), provenance
    )


def store_video(
    case: Case, arm: Arm, source: Path, provenance: Provenance | None = None, **fields: Any
) -> Stimulus:
    """Store the video stream of `source` losslessly, without audio or metadata."""
    with TemporaryDirectory() as directory:
        size, first_frame = copy_video(source, copy_path := Path(directory, "video.mkv"))
        stimulus = Stimulus(case=case, arm=arm, kind=Stimulus.Kind.VIDEO, geometry=size, **fields)
        with copy_path.open("rb") as content:
            thumbnail = previews.render_still_thumbnail(first_frame)
            return _store_stimulus(stimulus, File(content), ".mkv", thumbnail, provenance)


def store_ct(case: Case, volume: Volume, token: str = "") -> None:
    """Store `volume` as the CT of `case`, replacing any earlier one."""
    volume, old = _normalize_dtype(to_lps(volume)), case.ct.name
    with save_new_files(case.dataset, {".npy": ArrayFile(volume.voxels_zyx)}) as (name,):
        case.ct, case.ct_geometry, case.ct_token = name, serialize_grid(volume), token
        case.save(update_fields=["ct", "ct_geometry", "ct_token"])
    if old:
        transaction.on_commit(lambda: default_storage.delete(old))


def load_volume(stimulus: Stimulus) -> Volume:
    """Return the voxels, geometry and units of a volume stimulus."""
    return read_stored_volume(stimulus.file, stimulus.geometry, stimulus.units)


def load_still(stimulus: Stimulus) -> Pixels:
    """Return the 8-bit RGB pixels of a still stimulus."""
    with default_storage.open(str(stimulus.file.name)) as content, Image.open(content) as image:
        return np.asarray(image.convert("RGB"))


def load_ct(case: Case) -> Volume | None:
    """Return the CT of `case`, or None if it has none."""
    if case.ct_geometry is None:
        return None
    return read_stored_volume(case.ct, case.ct_geometry, Units.HU)


def get_primary_volume(case: Case) -> Stimulus:
    """Return the volume whose grid regions are drawn on: the baseline arm's, if `case` has it."""
    volumes = case.stimuli.filter(kind=Stimulus.Kind.VOLUME).order_by("arm__created_at")
    stimulus = volumes.filter(arm__baseline_of__isnull=False).first() or volumes.first()
    if stimulus is None:
        raise InputError(f"Case {case} has no volume.")
    return stimulus


@contextmanager
def save_new_files(dataset: Dataset, contents: Mapping[str, File]) -> Iterator[list[str]]:
    """Save `contents` by suffix under a random name, and delete them if the block raises."""
    stem = f"datasets/{dataset.pk}/{uuid4().hex}"
    names = [default_storage.save(stem + suffix, file) for suffix, file in contents.items()]
    try:
        yield names
    except BaseException:
        for name in names:
            default_storage.delete(name)
        raise


@contextmanager
def translate_protected_error(description: object) -> Iterator[None]:
    """Replace Django's `ProtectedError` with an `InputError` that names `description`."""
    try:
        yield
    except (ProtectedError, RestrictedError) as error:
        app_label = next(iter(error.args[1]))._meta.app_label
        referrer = (
            "a study" if app_label in ("design", "reading", "results") else "a denoiser or scene"
        )
        raise InputError(
            f"{description} is in use by {referrer}, so it cannot be changed or deleted."
        ) from None


def _normalize_dtype(volume: Volume) -> Volume:
    voxels = volume.voxels_zyx
    if volume.units == Units.SUV or voxels.dtype.kind not in "iu" or voxels.itemsize > 2:
        return volume.with_voxels(voxels.astype(np.float32, copy=False))
    return volume


def _start_hashing(content: File) -> Future[str]:
    """Return the future SHA-256 of `content`. An array is hashed while it is being written."""

    def compute_sha256() -> str:
        digest = hashlib.sha256()
        for chunk in content.chunks(1 << 20):
            digest.update(chunk)
        return digest.hexdigest()

    pool = ThreadPoolExecutor(1)
    hashing = pool.submit(compute_sha256)
    pool.shutdown(wait=not isinstance(content, ArrayFile))
    return hashing


def _store_stimulus(
    stimulus: Stimulus, content: File, suffix: str, thumbnail: bytes, provenance: Provenance | None
) -> Stimulus:
    hashing = _start_hashing(content)
    stimulus.provenance = {"version": VERSION, **(provenance or {})}
    existing = Stimulus.objects.filter(case=stimulus.case, arm=stimulus.arm)
    old = existing.filter(units=stimulus.units).first()
    identical = old if old and old.sha256 == hashing.result() else None
    # A file that was made from the old SUV does not become current by being imported again.
    still_stale = bool(stimulus.source_token) and not stimulus.pet
    if (
        identical
        and identical.geometry == stimulus.geometry
        and (still_stale or not identical.stale)
    ):
        return identical
    files = {suffix: content, "-small.png": ContentFile(thumbnail)}
    with save_new_files(stimulus.case.dataset, files) as (stimulus.file, stimulus.thumbnail):
        stimulus.sha256 = hashing.result()
        _replace_stimulus(stimulus, existing)
    return stimulus


@transaction.atomic
def _replace_stimulus(stimulus: Stimulus, existing: QuerySet[Stimulus]) -> None:
    Case.objects.select_for_update(no_key=True).get(pk=stimulus.case.pk)
    with translate_protected_error(stimulus):
        # An import overwrites only what is stale.
        if stimulus.source_token and existing.filter(stale=False).exists():
            raise InputError(f"Case {stimulus.case} has another image in the arm {stimulus.arm}.")
        existing.delete()
    stimulus.save()
