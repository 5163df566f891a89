"""Stores a case's stimuli by applying a denoiser to its takes. Nothing is rendered again."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from django.db import transaction

from inference.denoising.base import RenderDenoiser
from inference.denoising.registry import GAUSSIAN, NONE
from inference.denoising.tiling import ProgressCallback
from inference.rendering.frame_archive import read_frame_archive
from studies.core.models import Project
from studies.datasets.media_files import Pixels
from studies.datasets.models import Arm, Dataset, Stimulus
from studies.datasets.store import get_or_create_arm, store_still, store_video
from studies.scenes.denoisers.choices import open_project_denoiser
from studies.scenes.models import Take

METHODS = {NONE: Arm.Method.NONE, GAUSSIAN: Arm.Method.GAUSSIAN}
"""By the `model` key of a denoiser's provenance. Every other denoiser's method is `MODEL`."""


def denoise_takes(
    project: Project, dataset_id: str, key: str, report_progress: ProgressCallback
) -> None:
    """Apply the denoiser `key` of `project` to every take of the dataset."""
    denoiser = open_project_denoiser(project, key)
    takes = Take.objects.filter(case__dataset__pk=dataset_id).select_related("case__dataset")
    for take_index, take in enumerate(takes):
        store_arm(take, denoiser, partial(report_progress, take_index, len(takes)))
        report_progress(take_index + 1, len(takes))


def get_arm_name(take: Take, denoiser: RenderDenoiser) -> str:
    """Return a name such as "1 SPP", "Gaussian 10 SPP" or "Gaussian Video"."""
    is_identity = get_method(denoiser) == Arm.Method.NONE
    return take.name if is_identity else f"{denoiser.label[:85]} {take.name}"


def get_method(denoiser: RenderDenoiser) -> Arm.Method:
    """Return the `Arm.Method` of the arms that `denoiser` makes."""
    if "model_sha256" in denoiser.provenance:
        return Arm.Method.MODEL
    return METHODS.get(denoiser.provenance["model"], Arm.Method.MODEL)


def get_arm_provenance(take: Take, denoiser: RenderDenoiser) -> dict[str, Any]:
    """Return the `Arm.provenance` of the arm that `denoiser` makes from takes like `take`."""
    sources = {**take.provenance, **denoiser.provenance}
    provenance = {k: sources[k] for k in ("spp", "denoiser_id", "model_sha256") if k in sources}
    provenance["method"] = get_method(denoiser)
    if provenance["method"] != Arm.Method.NONE:
        provenance["denoiser"] = denoiser.label
    return provenance


@transaction.atomic
def get_or_create_denoised_arm(take: Take, denoiser: RenderDenoiser) -> Arm:
    """Return the arm of `denoiser` for takes like `take`, and create it if necessary.

    If an arm of another origin or denoiser has the name, the new arm's name gets a number.
    """
    dataset = Dataset.objects.select_for_update(no_key=True).get(pk=take.case.dataset_id)
    arms = {arm.name.casefold(): arm for arm in dataset.arms.all()}
    provenance, base_name = get_arm_provenance(take, denoiser), get_arm_name(take, denoiser)
    names = (base_name if number == 1 else f"{base_name} ({number})" for number in count(1))
    name = next(
        name
        for name in names
        if name.casefold() not in arms or _has_same_denoiser(arms[name.casefold()], provenance)
    )
    return get_or_create_arm(dataset, name, Arm.Origin.RENDERED, provenance)


def _has_same_denoiser(arm: Arm, provenance: dict[str, Any]) -> bool:
    return arm.origin == Arm.Origin.RENDERED and all(
        arm.provenance.get(key) == provenance.get(key) for key in ("method", "model_sha256")
    )


def store_arm(take: Take, denoiser: RenderDenoiser, heartbeat: Callable[[], None]) -> Stimulus:
    """Return the take's stimulus in the arm of `denoiser`. An existing one is not replaced."""
    arm = get_or_create_denoised_arm(take, denoiser)
    if existing := take.case.stimuli.filter(arm=arm).first():
        return existing
    provenance = {**take.provenance, **denoiser.provenance}
    with (
        take.file.storage.open(str(take.file.name)) as file,
        TemporaryDirectory() as temporary_directory,
    ):
        archived_frames = read_frame_archive(file)
        if take.fps is None:
            picture = denoiser.denoise(next(archived_frames).frame).image
            return store_still(take.case, arm, picture, provenance)

        def iter_pictures() -> Iterable[Pixels]:
            for frame, repeat_count in archived_frames:
                yield from [denoiser.denoise(frame).image] * repeat_count
                heartbeat()

        _write_lossless_video(
            video := Path(temporary_directory, "video.mkv"), iter_pictures(), take.fps
        )
        return store_video(take.case, arm, video, provenance)


def _write_lossless_video(path: Path, pictures: Iterable[Pixels], fps: int) -> None:
    import av

    with av.open(path, "w") as video:
        stream = video.add_stream("ffv1", fps)
        codec = stream.codec_context
        codec.pix_fmt = "bgr0"
        for index, picture in enumerate(pictures):
            if index == 0:
                codec.height, codec.width, _ = picture.shape
            video.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        video.mux(stream.encode(None))
