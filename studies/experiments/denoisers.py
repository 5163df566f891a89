"""A project's denoisers: the built-in ones, uploads, and running any of them on a volume."""

from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from django.core.files import File
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import Q, QuerySet

from inference.denoising.registry import (
    BUNDLED_PET_MODEL,
    DEFAULT_ENGINE,
    DENOISERS,
    create_model_denoiser,
    list_filters,
    open_pet_denoiser,
)
from inference.errors import InputError
from inference.modalities import Modality
from inference.volumes.volume import Units, Vector, Volume
from studies.core.audit import log_audit_event
from studies.core.jobs.start import start_job_for_row
from studies.core.models import Project, User
from studies.datasets.models import Arm
from studies.datasets.store import translate_protected_error
from studies.experiments.models import BUNDLED_NAME, GAUSSIAN_NAME, Denoiser

if TYPE_CHECKING:
    from inference.denoising.base import ImageDenoiser
    from inference.denoising.engines import Engine
    from inference.denoising.model import OnnxModel
    from inference.denoising.tiling import ProgressCallback

ENGINES = [(DEFAULT_ENGINE, "ONNX Runtime"), ("pytorch", "PyTorch, in reduced precision")]


def get_pet_denoisers(project: Project) -> QuerySet[Denoiser]:
    """Return the PET denoisers of `project`, after adding any built-in one that it lacks."""
    add_built_in_denoisers(Project.objects.filter(pk=project.pk))
    is_filter = Q(source__in=list_filters(Modality.PET))
    return project.denoisers.filter(Q(card__modality=Modality.PET) | is_filter)


def get_render_denoisers(project: Project) -> QuerySet[Denoiser]:
    """Return the render models that were uploaded to or trained in `project`."""
    return project.denoisers.filter(card__modality=Modality.RENDER)


def add_built_in_denoisers(projects: QuerySet[Project]) -> None:
    """Add the bundled PET model and each registered PET filter to the `projects` that lack them.

    Each project has its own copy of the model, so that an upgrade cannot change an arm mid-study.
    """
    model, filters = _load_bundled_model(), list_filters(Modality.PET)
    copies = Denoiser.objects.filter(source=Denoiser.Source.BUNDLED, sha256=model.sha256)
    is_complete = Q(pk__in=copies.values("project"))
    for source in filters:
        is_complete &= Q(pk__in=Denoiser.objects.filter(source=source).values("project"))
    for project in projects.exclude(is_complete):
        with transaction.atomic():
            Project.objects.select_for_update(no_key=True).get(pk=project.pk)
            if not copies.filter(project=project).exists():
                _rename_superseded_model(project)
                add_model(project, BUNDLED_NAME, Denoiser.Source.BUNDLED, model)
            for source, spec in filters.items():
                if not project.denoisers.filter(source=source).exists():
                    name = _find_unused_name(spec.label, _get_project_names(project))
                    fwhm_mm = spec.options.get("fwhm_mm")
                    project.denoisers.create(name=name, source=source, fwhm_mm=fwhm_mm)


def _rename_superseded_model(project: Project) -> None:
    """Free `BUNDLED_NAME` for the current model, since programs look the model up by that name."""
    for denoiser in project.denoisers.filter(source=Denoiser.Source.BUNDLED, name=BUNDLED_NAME):
        name = f"{BUNDLED_NAME} {denoiser.sha256[:8]}"
        denoiser.name = _find_unused_name(name, _get_used_names(project))
        denoiser.save(update_fields=["name"])
        log_audit_event(None, "renamed superseded denoiser", denoiser, before=BUNDLED_NAME)


def get_ready_denoisers(project: Project) -> QuerySet[Denoiser]:
    """Return the project's PET denoisers, without uploads that have not passed their check."""
    return get_pet_denoisers(project).exclude(source=Denoiser.Source.UPLOADED, sha256="")


def get_default_denoiser(project: Project) -> Denoiser:
    """Return the project's copy of the model that this release bundles."""
    return get_pet_denoisers(project).get(
        source=Denoiser.Source.BUNDLED, sha256=_load_bundled_model().sha256
    )


def is_superseded(denoiser: Denoiser) -> bool:
    """Return whether `denoiser` is the bundled model of another release."""
    return (
        denoiser.source == Denoiser.Source.BUNDLED
        and denoiser.sha256 != _load_bundled_model().sha256
    )


def require_unused_name(project: Project, name: str) -> None:
    """Raise `InputError` if a denoiser of `project` or a registered one is called `name`."""
    get_pet_denoisers(project)
    if name.casefold() in _get_used_names(project):
        raise InputError(f"There is already a denoiser named {name}.")


def add_gaussian(project: Project, user: User, fwhm_mm: float) -> Denoiser:
    """Add a Gaussian filter of width `fwhm_mm` to `project`, and return it."""
    from inference.denoising.pet import check_fwhm

    check_fwhm(fwhm_mm)
    name = f"{GAUSSIAN_NAME} {fwhm_mm:g} mm"
    denoiser = _create_denoiser(project, name, source=Denoiser.Source.GAUSSIAN, fwhm_mm=fwhm_mm)
    log_audit_event(user, "added denoiser", denoiser)
    return denoiser


def upload_model(
    project: Project,
    user: User,
    file: File,
    *,
    name: str,
    modality: str = Modality.PET,
    units: Units = Units.SUV,
    spacing_mm: Vector | None = None,
    training_data: str = "",
    simulated: bool = False,
) -> Denoiser:
    """Store `file`, and start the job that checks it. A card in it overrides the arguments."""
    from inference.denoising.model import build_pet_card, check_model_size, parse_onnx
    from inference.denoising.model_import import build_picture_card

    check_model_size(file.size)
    parse_onnx(file.read())
    card_fields = {"origin": "Uploaded", "training_data": training_data, "simulated": simulated}
    if modality == Modality.RENDER:
        card = build_picture_card(name, **card_fields)
    else:
        card = build_pet_card(name, units, spacing_mm, **card_fields)
    with transaction.atomic():
        denoiser = _create_denoiser(
            project, name, source=Denoiser.Source.UPLOADED, card=card.model_dump(mode="json")
        )
        denoiser.file = _save_model_file(project, file)
        denoiser.check_job = start_job_for_row(
            denoiser, "experiments.check_upload", user, f"Check the model {name}"
        )
        denoiser.save()
        log_audit_event(user, "uploaded denoiser", denoiser)
    return denoiser


def check_uploaded_model(pk: str) -> None:
    """Validate the upload `pk` and store it with its card, unless it is checked or deleted."""
    from inference.denoising.model import ModelCard
    from inference.denoising.model_import import import_model

    unchecked = Denoiser.objects.filter(pk=pk, sha256="")
    if denoiser := unchecked.first():
        model = import_model(_read_model_file(denoiser.file.name), ModelCard(**denoiser.card))
        with transaction.atomic():
            if unchecked.select_for_update(no_key=True).exists():  # or it was deleted meanwhile
                store_model(denoiser, model)


def add_model(project: Project, name: str, source: str, model: "OnnxModel") -> Denoiser:
    """Store `model` as a new denoiser called `name`, with a number if that name is in use."""
    name = _find_unused_name(name, _get_used_names(project))
    return store_model(Denoiser(project=project, name=name, source=source), model)


def _find_unused_name(name: str, used_names: set[str]) -> str:
    names = [name, *(f"{name[:90]} ({number})" for number in range(2, len(used_names) + 2))]
    return next(candidate for candidate in names if candidate.casefold() not in used_names)


def store_model(denoiser: Denoiser, model: "OnnxModel") -> Denoiser:
    """Save `model` as the file, hash and card of `denoiser`, and delete its previous file."""
    old_file_name = denoiser.file.name
    denoiser.file = _save_model_file(denoiser.project, ContentFile(model.data))
    denoiser.sha256, denoiser.card = model.sha256, model.card.model_dump(mode="json")
    denoiser.save()
    if old_file_name:
        transaction.on_commit(lambda: default_storage.delete(old_file_name))
    return denoiser


@transaction.atomic
def delete_denoiser(denoiser: Denoiser, user: User) -> None:
    """Delete `denoiser`. Raise `InputError` if it is built in, or if an arm of it exists."""
    if denoiser.built_in:
        raise InputError("A built-in denoiser cannot be deleted.")
    if denoiser.denoisings.exists() or _get_arms_made_by(denoiser).exists():
        raise InputError(f"{denoiser} made an arm, so it is kept for as long as that arm is.")
    log_audit_event(user, "deleted denoiser", denoiser)
    with translate_protected_error(denoiser):
        denoiser.delete()


def _get_arms_made_by(denoiser: Denoiser) -> QuerySet[Arm]:
    """Return the arms of `denoiser`. Those older than `Arm.provenance` have only its hash."""
    by_hash = Q(provenance__model_sha256=denoiser.sha256) & ~Q(provenance__has_key="denoiser_id")
    return Arm.objects.filter(
        Q(provenance__denoiser_id=str(denoiser.pk)) | by_hash, dataset__project=denoiser.project_id
    )


def apply_denoiser(
    denoiser: Denoiser,
    volume: Volume,
    engine: str = DEFAULT_ENGINE,
    report_progress: "ProgressCallback | None" = None,
) -> tuple[Volume, dict[str, Any]]:
    """Return the denoised `volume` and its provenance. For workers only: it may load an engine."""
    require_for_pet(denoiser)
    loaded = open_stored_denoiser(denoiser, engine)
    output, parameters = loaded.denoise(volume, report_progress)
    return output, {"denoiser": denoiser.name, **loaded.provenance, **parameters}


def get_arm_provenance(denoiser: Denoiser, source_arm: Arm) -> dict[str, Any]:
    """Return the `Arm.provenance` of an arm that `denoiser` makes from `source_arm`."""
    provenance = {
        "denoiser": denoiser.name,
        "denoiser_id": str(denoiser.pk),
        "source_arm": source_arm.name,
        "source_arm_id": str(source_arm.pk),
    }
    if denoiser.is_filter:
        return provenance | {"method": denoiser.source, **denoiser.filter_options}
    return provenance | {
        "method": Arm.Method.MODEL,
        "model_sha256": denoiser.sha256,
        "trained_on_simulation": bool(denoiser.card.get("simulated")),
    }


def open_stored_denoiser(
    denoiser: Denoiser, engine: str = DEFAULT_ENGINE
) -> "ImageDenoiser[Any, Any]":
    """Return the implementation of `denoiser`, with its name as label and its id in provenance.

    The two most recently used engines stay loaded between jobs.
    """
    loaded: ImageDenoiser[Any, Any]
    if denoiser.is_filter:
        loaded = open_pet_denoiser(denoiser.source, engine, **denoiser.filter_options)
    else:
        modality = Modality.RENDER if denoiser.for_renders else Modality.PET
        loaded = create_model_denoiser(modality, _open_cached_engine(denoiser.file.name, engine))
    loaded.label = denoiser.name
    loaded.provenance = {**loaded.provenance, "denoiser_id": str(denoiser.pk)}
    return loaded


def require_for_pet(denoiser: Denoiser) -> None:
    """Raise `InputError` unless `denoiser` is a PET denoiser that passed its check."""
    if not denoiser.ready:
        raise InputError(f"The model {denoiser} has not passed its check.")
    if denoiser.for_renders:
        raise InputError(f"{denoiser} denoises renderings, not PET.")


@lru_cache(maxsize=2)
def _open_cached_engine(file_name: str, engine: str) -> "Engine":
    from inference.denoising.engines import EngineName, open_engine
    from inference.denoising.model import OnnxModel

    return open_engine(OnnxModel.from_bytes(_read_model_file(file_name)), EngineName(engine))


@cache
def _load_bundled_model() -> "OnnxModel":
    from inference.denoising.model import load_model

    return load_model(BUNDLED_PET_MODEL)


def _create_denoiser(project: Project, name: str, **fields: Any) -> Denoiser:
    with transaction.atomic():
        Project.objects.select_for_update(no_key=True).get(pk=project.pk)
        require_unused_name(project, name)
        return project.denoisers.create(name=name, **fields)


def _get_project_names(project: Project) -> set[str]:
    return {name.casefold() for name in project.denoisers.values_list("name", flat=True)}


def _get_used_names(project: Project) -> set[str]:
    """Return the casefolded names of `project`, and the labels that name rendered arms."""
    labels = {spec.label.casefold() for spec in DENOISERS[Modality.RENDER].values()}
    return _get_project_names(project) | labels


def _save_model_file(project: Project, content: File) -> str:
    return default_storage.save(f"denoisers/{project.pk}/{uuid4().hex}.onnx", content)


def _read_model_file(name: str | None) -> bytes:
    with default_storage.open(str(name)) as file:
        return file.read()
