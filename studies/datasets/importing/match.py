"""Finds the case that an image belongs to, by keyed hashes of its identifiers."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count
from uuid import UUID

from django.db import transaction
from pydantic import BaseModel

from inference.errors import InputError
from inference.volumes.privacy import Pseudonymizer
from studies.core.models import Project
from studies.datasets.models import Case, Dataset, PseudonymKey, Stimulus, Subject


def get_pseudonymizer(project: Project) -> Pseudonymizer:
    """Return the pseudonymizer of `project`, creating its key on first use."""
    return Pseudonymizer(
        bytes.fromhex(PseudonymKey.objects.get_or_create(project=project)[0].secret)
    )


class ImageOrigin(BaseModel):
    """The pseudonymized identifiers of an image. The field names are stored in `HeldSeries`."""

    kind: str = Stimulus.Kind.VOLUME
    modality: str = ""
    subject: str
    subject_label: str
    label: str
    names: list[str] = []
    study: str = ""
    frame: str = ""
    source: str = ""
    """The hash of a series' UID, or of a file's content."""
    is_series: bool = False

    def is_same_scan(self, other: "ImageOrigin") -> bool:
        """Return whether both share a frame of reference or, if either lacks one, a study."""
        if self.frame and other.frame:
            return self.frame == other.frame
        return bool(self.study) and self.study == other.study


@dataclass(eq=False)
class CaseSlot:
    """A case that is in the dataset, or that this import is about to add."""

    origin: ImageOrigin
    case: Case | None = None
    arms: set[str] = field(default_factory=set)

    @property
    def label(self) -> str:
        return self.case.label if self.case else self.origin.label


@dataclass(frozen=True)
class CaseMatch:
    slot: CaseSlot
    criterion: str
    """The identifier that matched, or "" for a new case."""


BY_SERIES, BY_PATIENT = "series", "patient"


class CaseMatcher:
    """An index of a dataset's cases by hashed name, subject, UID and source."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset, self.pseudonymizer = dataset, get_pseudonymizer(dataset.project)
        self.has_single_arm = True
        """False for an import of several arms, whose order must not decide the baseline."""
        self.slots: dict[str, CaseSlot] = {}
        self.by_name: dict[str, list[CaseSlot]] = defaultdict(list)
        self.by_subject: dict[str, list[CaseSlot]] = defaultdict(list)
        self.by_uid: dict[str, list[CaseSlot]] = defaultdict(list)
        """By the token of the frame of reference, of the exported one, and of the study."""
        self.by_source: dict[str, dict[str, CaseSlot]] = defaultdict(dict)
        for case in dataset.cases.select_related("subject"):
            subject = case.subject
            origin = ImageOrigin(
                modality=case.modality,
                subject=subject.token,
                subject_label=subject.label,
                label=case.label,
                names=[case.name_token],
                study=case.study_token,
                frame=case.frame_token,
            )
            self.slots[str(case.pk)] = self._index_slot(CaseSlot(origin, case))
        stimuli = Stimulus.objects.filter(case__dataset=dataset)
        for case_id, arm, kind, source in stimuli.values_list(
            "case", "arm__name", "kind", "source_token"
        ):
            slot = self.slots[str(case_id)]
            slot.arms.add(arm.casefold())
            slot.origin.kind = kind
            self.by_source[source][arm.casefold()] = slot

    def get_slot(self, case_id: UUID) -> CaseSlot:
        """Return the slot of `case_id`, or raise `InputError` if the case was deleted."""
        if str(case_id) not in self.slots:
            raise InputError("The case has been deleted.")
        return self.slots[str(case_id)]

    def hash_name(self, name: str) -> str:
        """Return the token of a Patient ID, file name or label."""
        return self.pseudonymizer.make_token("subject", name)

    def hash_uid(self, uid: str) -> str:
        """Return the token of `uid`, or "" if it is empty."""
        return uid and self.pseudonymizer.make_token("uid", uid)

    def hash_series(self, patient: str, series_uid: str) -> str:
        """Return a series' token. It includes `patient`, since some anonymisers reuse UIDs."""
        return self.hash_uid(f"{patient} {series_uid}")

    def claim_slot(self, origin: ImageOrigin, arm: str) -> CaseMatch:
        """Reserve `arm` in the case that matches `origin`, or in a new case if none does."""
        arm = arm.casefold()
        if origin.is_series and origin.names:
            self._require_manifest_agrees(origin, arm)
        if origin.is_series and (slot := self.by_source[origin.source].get(arm)):
            match = CaseMatch(slot, BY_SERIES)
        else:
            match = self._find_match(origin, arm) or CaseMatch(
                self._index_slot(CaseSlot(origin)), ""
            )
        match.slot.arms.add(arm)
        if origin.is_series:
            self.by_source[origin.source][arm] = match.slot
        return match

    def find_by_name(
        self, tokens: Iterable[str], kind: str = Stimulus.Kind.VOLUME
    ) -> list[CaseSlot]:
        """Return the cases for the first of `tokens` that is a case's or a subject's name."""
        for token in tokens:
            exact_matches = self.by_name[token]
            slots = (
                self.by_subject[token]
                if len(self.by_subject[token]) > len(exact_matches)
                else exact_matches
            )
            if matches := [slot for slot in slots if slot.origin.kind == kind]:
                return matches
        return []

    def find_in_frame(self, subject: str, frame: str) -> list[CaseSlot]:
        """Return the cases of `subject` with `frame` as original or exported frame token."""
        return [
            slot
            for slot in self.by_subject[subject]
            if frame and frame in (slot.origin.frame, self._hash_exported_frame(slot))
        ]

    def find_same_scan(self, origin: ImageOrigin) -> list[CaseSlot]:
        """Return the cases with the patient, modality and frame of reference or study given."""
        in_frame = self.find_in_frame(origin.subject, origin.frame)
        return [
            slot
            for slot in self.by_subject[origin.subject]
            if slot.origin.modality in ("", origin.modality)
            and (slot in in_frame or (origin.study and origin.study == slot.origin.study))
        ]

    def find_contradiction(self, origin: ImageOrigin, slot: CaseSlot) -> str:
        """Return which identifier of a series belongs to another case than `slot`, or "".

        Identifiers that no case has, as after a vendor's anonymisation, contradict nothing.
        """
        for identifier, owners in (
            ("Patient ID", self.by_subject[origin.subject]),
            ("frame of reference", self.by_uid[origin.frame]),
            ("study", self.by_uid[origin.study]),
        ):
            if owners and slot not in owners:
                return f"its {identifier} is that of case {owners[0].label}"
        return ""

    def require_same_patient(self, origin: ImageOrigin, slot: CaseSlot) -> None:
        """Raise `InputError` if a series that was added on a case's page is another patient's."""
        owners = self.by_subject[origin.subject]
        if owners and slot not in owners:
            raise InputError(
                f"It was added to case {slot.label}, but its Patient ID is that of case "
                f"{owners[0].label}."
            )

    @transaction.atomic
    def get_or_create_case(self, slot: CaseSlot) -> Case:
        """Return the case of `slot`, creating it and its subject if needed."""
        if slot.case is None:
            origin, project = slot.origin, self.dataset.project
            Project.objects.select_for_update(no_key=True).get(pk=project.pk)
            existing = [
                other.case.subject for other in self.by_subject[origin.subject] if other.case
            ]
            subject = existing[0] if existing else _get_or_create_subject(project, origin)
            labels = (origin.label if n == 1 else f"{origin.label[:90]}-{n}" for n in count(1))
            slot.case = Case.objects.create(
                dataset=self.dataset,
                subject=subject,
                label=next(x for x in labels if not self.dataset.cases.filter(label=x).exists()),
                modality=origin.modality,
                name_token=next(iter(origin.names), ""),
                study_token=origin.study,
                frame_token=origin.frame,
            )
        return slot.case

    def _require_manifest_agrees(self, origin: ImageOrigin, arm: str) -> None:
        """Raise `InputError` if the series belongs to another case than `origin.names` gives."""
        named = self.find_by_name(origin.names, origin.kind)
        stored = self.by_source[origin.source].get(arm)
        if stored:
            if named and stored not in named:
                raise InputError(
                    f"The manifest gives it case {named[0].label}, but it is already stored in "
                    f"case {stored.label}. Check the manifest for swapped rows."
                )
        elif match := self._find_match(origin, arm):
            if contradiction := self.find_contradiction(origin, match.slot):
                raise InputError(
                    f"The manifest gives it case {match.slot.label}, but {contradiction}. "
                    "Check the manifest for swapped rows."
                )
        else:
            in_frame = self.find_in_frame(origin.subject, origin.frame)
            for slot in self.find_same_scan(origin):
                if slot in in_frame and arm not in slot.arms:
                    raise InputError(
                        "The manifest gives it a case that does not exist, but its Patient ID and "
                        f"frame of reference are those of case {slot.label}. Name that case."
                    )

    def _find_match(self, origin: ImageOrigin, arm: str) -> CaseMatch | None:
        if origin.names:
            exact_matches = [
                s for s in self.by_name[origin.names[0]] if s.origin.kind == origin.kind
            ]
            by_name = self.find_by_name(origin.names, origin.kind)
            return _require_unique_match(
                exact_matches if arm in _collect_arms(exact_matches) else by_name, "name"
            )
        if origin.kind != Stimulus.Kind.VOLUME:
            return None
        available = [
            slot
            for slot in self.by_subject[origin.subject]
            if arm not in slot.arms
            and slot.origin.kind == origin.kind
            and slot.origin.modality in ("", origin.modality)
        ]
        in_frame = [
            slot for slot in self.find_in_frame(origin.subject, origin.frame) if slot in available
        ]
        in_study = [
            slot for slot in available if origin.study and slot.origin.study == origin.study
        ]
        return (
            _require_unique_match(in_frame, "frame of reference")
            or _require_unique_match(in_study, "study")
            or _require_unique_match([slot for slot in available if slot.arms], BY_PATIENT)
        )

    def _hash_exported_frame(self, slot: CaseSlot) -> str:
        if slot.case is None:
            return ""
        return self.hash_uid(make_exported_frame_uid(self.pseudonymizer, slot.case))

    def _index_slot(self, slot: CaseSlot) -> CaseSlot:
        origin = slot.origin
        for token in {*origin.names[:1], self.hash_name(origin.label)} - {""}:
            self.by_name[token].append(slot)
        for token in {origin.subject, self.hash_name(origin.subject_label)} - {""}:
            self.by_subject[token].append(slot)
        for token in {origin.frame, origin.study, self._hash_exported_frame(slot)} - {""}:
            self.by_uid[token].append(slot)
        return slot


def make_exported_frame_uid(pseudonymizer: Pseudonymizer, case: Case) -> str:
    """Return the Frame of Reference UID of the DICOM exports of `case`."""
    return pseudonymizer.make_uid(f"frame {case.frame_token or case.pk}")


def _collect_arms(slots: list[CaseSlot]) -> set[str]:
    return {arm for slot in slots for arm in slot.arms}


def _require_unique_match(slots: list[CaseSlot], criterion: str) -> CaseMatch | None:
    if len(slots) > 1:
        labels = ", ".join([*dict.fromkeys(slot.label for slot in slots)][:4])
        raise InputError(
            f"By its {criterion} it fits {len(slots)} cases ({labels}). Name one in a manifest."
        )
    return CaseMatch(slots[0], criterion) if slots else None


def _get_or_create_subject(project: Project, origin: ImageOrigin) -> Subject:
    existing = project.subjects.filter(token=origin.subject).first()
    return existing or project.subjects.create(token=origin.subject, label=origin.subject_label)
