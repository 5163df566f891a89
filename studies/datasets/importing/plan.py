"""Decides the arm and the case of every image, before anything is stored."""

import hashlib
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from inference.errors import InputError
from inference.modalities import CT, PET
from inference.volumes.archives import SourceFile
from inference.volumes.dicom.index import DicomSeries
from inference.volumes.sources import SourceContents
from studies.datasets.importing import names
from studies.datasets.importing.conflicts import reject_second_versions, reject_swapped_patient_ids
from studies.datasets.importing.items import (
    ImportItem,
    ImportRole,
    classify_items,
    get_common_directory,
)
from studies.datasets.importing.manifest import apply_manifest, find_manifest
from studies.datasets.importing.match import CaseMatcher, ImageOrigin
from studies.datasets.importing.options import ImportOptions, get_default_arm_name
from studies.datasets.models import Dataset
from studies.datasets.store import normalize_arm_name

_FIRST_ARMS = ("standard", "original", "noisy", "low", "input", "baseline")


@dataclass
class ImportPlan:
    """The items of an import with their arms and cases, and the files that it ignores."""

    matcher: CaseMatcher
    items: list[ImportItem]
    ignored_files: list[SourceFile]
    arms: list[str] = field(default_factory=list)
    manifest_errors: list[str] = field(default_factory=list)
    needs_preview: bool = False
    """Whether it adds external arms, so that a coordinator should first review the matches."""
    has_default_arm: bool = False
    """Whether no option, directory or manifest names the arm of the images."""


def make_import_plan(
    dataset: Dataset, contents: SourceContents, options: ImportOptions
) -> ImportPlan:
    """Return the role, arm and case of each item in `contents`. No image is stored."""
    plan = ImportPlan(CaseMatcher(dataset), *classify_items(contents, for_case=bool(options.case)))
    _assign_ct_roles(plan, options)
    _assign_arms(plan, options)
    _assign_case_names(plan)
    _rename_arms(plan, options.arm_names)
    plan.matcher.has_single_arm = len(plan.arms) <= 1
    order = {arm: index for index, arm in enumerate(plan.arms)}
    plan.items.sort(key=lambda item: (list(ImportRole).index(item.role), order.get(item.arm, 0)))
    for item in plan.items:
        item.origin = _build_origin(plan.matcher, item, options.keep_names)
    reject_swapped_patient_ids(plan.items)
    if plan.has_default_arm:
        reject_second_versions(plan.matcher, plan.items)
    for item in plan.items:
        if item.needs_case:
            try:
                item.match = plan.matcher.claim_slot(item.origin, item.arm)
            except InputError as error:
                item.problem = str(error)
    return plan


def _assign_ct_roles(plan: ImportPlan, options: ImportOptions) -> None:
    """Attach each CT to the PET with its frame of reference or name; otherwise it is a case."""
    matcher = plan.matcher
    series = [(item, item.source) for item in plan.items if isinstance(item.source, DicomSeries)]
    pets = [
        dicom_series
        for _, dicom_series in series
        if dicom_series.modality == PET.dicom_code and dicom_series.positioned_slice_count > 1
    ]
    frames = {(pet.identity.patient, pet.identity.frame_of_reference) for pet in pets}
    corrected_studies = {
        (pet.identity.patient, pet.identity.study) for pet in pets if not pet.uncorrected
    }
    for item, dicom_series in series:
        patient, frame = dicom_series.identity.patient, dicom_series.identity.frame_of_reference
        stored_slots = matcher.find_in_frame(matcher.hash_name(patient), matcher.hash_uid(frame))
        has_pet = any(slot.origin.modality == PET.dicom_code for slot in stored_slots)
        if dicom_series.modality == CT.dicom_code and (
            options.case or has_pet or (frame and (patient, frame) in frames)
        ):
            item.role = ImportRole.CT
        elif (
            dicom_series.uncorrected and (patient, dicom_series.identity.study) in corrected_studies
        ):
            item.problem = "It is not corrected for attenuation, and its study has a PET that is."
    volumes = (item.path for item in plan.items if item.role == ImportRole.VOLUME)
    volume_names = {
        name.casefold()
        for path in volumes
        for name in names.get_image_case_names(path, "")[:1] or [""]
    }
    for item in plan.items:
        if item.role == ImportRole.CT and isinstance(item.source, SourceFile) and not options.case:
            name = next(iter(names.get_image_case_names(item.path, "")), "")
            stored_slots = matcher.find_by_name([matcher.hash_name(name)])
            if name.casefold() not in volume_names and all(
                s.origin.modality == CT.dicom_code for s in stored_slots
            ):
                item.role = ImportRole.VOLUME
        elif item.is_image and options.case:
            item.problem = "It is not a mask, a DICOM SEG or RTSTRUCT, or a CT."


def _assign_arms(plan: ImportPlan, options: ImportOptions) -> None:
    existing = [arm.name for arm in plan.matcher.dataset.arms.all()]
    default_arm = get_default_arm_name(plan.matcher.dataset)
    if manifest := find_manifest(plan.ignored_files):
        plan.ignored_files.remove(manifest.file)
        plan.manifest_errors += apply_manifest(manifest, plan.items)
    images = [item for item in plan.items if item.is_image and not item.problem]
    depth = len(get_common_directory([item.path for item in images]).parts)
    if manifest:
        no_arm_message = "It is not in the manifest."
        requested_arms = [arm for arm in manifest.table.columns["arm"] if arm]
    elif options.arm_folders or (not options.arm and _has_arm_directories(images, depth)):
        no_arm_message = "It is not inside an arm's folder."
        _assign_arms_from_directories(images, depth)
        requested_arms = sorted(
            {item.arm for item in images if item.arm},
            key=lambda arm: (not arm.casefold().startswith(_FIRST_ARMS), arm.casefold()),
        )
    else:
        no_arm_message, requested_arms = "", [options.arm or default_arm] if images else []
        if not all(requested_arms):
            raise InputError(
                f"The dataset has no baseline arm. Name the arm of these images: one of "
                f"{', '.join(existing)}, or a new one."
            )
        plan.has_default_arm = not options.arm
        for item in images:
            item.arm = requested_arms[0]
    canonical_names: dict[str, str] = {}
    for name in map(normalize_arm_name, existing + requested_arms):
        canonical_names.setdefault(name.casefold(), name)
    for item in images:
        if item.arm:
            item.arm = canonical_names[normalize_arm_name(item.arm).casefold()]
        else:
            item.problem = no_arm_message
    used = {item.arm for item in images}
    plan.arms = [name for name in canonical_names.values() if name in used]
    plan.needs_preview = bool(no_arm_message) or bool(existing and set(plan.arms) - {default_arm})


def _has_arm_directories(images: list[ImportItem], depth: int) -> bool:
    """Return whether stills or videos have the same names in several directories."""
    if any(item.role == ImportRole.VOLUME or len(item.path.parts) <= depth + 1 for item in images):
        return False
    arms_by_name = defaultdict(set)
    for item in images:
        arm, *relative_parts = item.path.parts[depth:]
        arms_by_name[
            item.role, *names.get_image_case_names(PurePosixPath(*relative_parts), arm)
        ].add(arm)
    return any(len(arms) > 1 for arms in arms_by_name.values())


def _assign_arms_from_directories(images: list[ImportItem], depth: int) -> None:
    if depth and all(len(item.path.parts) == depth + 1 for item in images):
        depth -= 1  # there is one arm, named by the common directory
    for item in images:
        if len(item.path.parts) > depth + 1:
            item.arm, *relative_parts = item.path.parts[depth:]
            item.name_path = PurePosixPath(*relative_parts)


def _assign_case_names(plan: ImportPlan) -> None:
    groups = defaultdict(list)
    for item in plan.items:
        if item.is_image and isinstance(item.source, SourceFile) and not item.case_name:
            groups[item.arm, item.role].append(item)
    for (arm, _), items in groups.items():
        unique_names = names.make_unique_names([item.name_path or item.path for item in items], arm)
        for item, (case, subject) in zip(items, unique_names, strict=True):
            if not (case or item.name_path) and isinstance(item.source, SourceFile):
                case = _hash_file(item.source)[:8]  # `PET.nii` is named by its hash
            item.case_name = case or "case"
            item.subject_name = subject or item.case_name


def _hash_file(source: SourceFile) -> str:
    with source.path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _build_origin(matcher: CaseMatcher, item: ImportItem, keep_names: bool) -> ImageOrigin:
    pseudonymizer, source = matcher.pseudonymizer, item.source
    subject = source.identity.patient if isinstance(source, DicomSeries) else item.subject_name
    keep = keep_names and bool(item.case_name)

    def make_label(name: str) -> str:
        printable = "".join(char for char in name if char.isprintable())[:100]
        return printable if keep else pseudonymizer.make_label(name)

    origin = ImageOrigin(
        kind=item.role if item.is_image else ImportRole.VOLUME,
        subject=matcher.hash_name(subject),
        subject_label=make_label(subject)
        if isinstance(source, SourceFile)
        else pseudonymizer.make_label(subject),
        label=make_label(item.case_name if keep else subject),
        names=[matcher.hash_name(item.case_name)] if item.case_name else [],
    )
    if isinstance(source, DicomSeries):
        identity = source.identity
        origin.modality, origin.is_series = source.modality, True
        origin.source = matcher.hash_series(identity.patient, identity.series)
        origin.study = matcher.hash_uid(identity.study)
        origin.frame = matcher.hash_uid(identity.frame_of_reference)
    else:
        origin.source = matcher.hash_name(_hash_file(source))
        origin.names += map(
            matcher.hash_name, names.get_alternative_names(item.path, item.case_name, item.arm)
        )
    return origin


def _rename_arms(plan: ImportPlan, new_names: list[str]) -> None:
    if not new_names:
        return
    if len(new_names) != len(plan.arms):
        raise InputError(f"Give a name for each of the {len(plan.arms)} arms.")
    new_names = [normalize_arm_name(name) for name in new_names]
    if max(Counter(name.casefold() for name in new_names).values()) > 1:
        raise InputError("Two arms cannot have the same name.")
    renamed = dict(zip(plan.arms, new_names, strict=True))
    plan.arms = new_names
    for item in plan.items:
        item.arm = renamed.get(item.arm, item.arm)
