"""A PET study that is ready to read, and the same study finished by simulated readers."""

from pathlib import Path

from django.db import transaction

from readroom.demo.readers import simulate_readers
from readroom.demo.scans import PET_CASE_COUNT, prepare_pet_dataset
from readroom.terminal import show_progress_bar
from studies.core.models import Project, User
from studies.datasets.models import Dataset
from studies.design import editing, lifecycle
from studies.design.models import Study
from studies.design.presets import build_pet_study
from studies.design.protocol import Block, Protocol
from studies.design.selection import select_cases
from studies.experiments import denoising, liver_proposals
from studies.experiments.denoisers import get_pet_denoisers
from studies.experiments.measurements import ensure_dataset_measured
from studies.experiments.models import BUNDLED_NAME, GAUSSIAN_NAME, Denoising

READER_COUNT = 5
SEED = 1
OPEN_STUDY_NAME = "PET quality"
FINISHED_STUDY_NAME = "PET quality, with simulated readers"


def build_pet_studies(project: Project, user: User, scans: Path | None) -> tuple[Study, Study]:
    """Return the open and the finished study, creating them unless they exist.

    Only the cases that the study samples are denoised here; background jobs do the rest.
    """
    existing = {study.name: study for study in project.studies.all()}
    if OPEN_STUDY_NAME in existing and FINISHED_STUDY_NAME in existing:
        return existing[OPEN_STUDY_NAME], existing[FINISHED_STUDY_NAME]
    dataset = prepare_pet_dataset(project, user, scans)
    vhc, gaussian = (
        denoising.plan_denoising(dataset, get_pet_denoisers(project).get(name=name))
        for name in (BUNDLED_NAME, GAUSSIAN_NAME)
    )
    protocol = _denoise_drawn_cases(dataset, vhc)
    with transaction.atomic():
        finished = lifecycle.create_study(user, project, FINISHED_STUDY_NAME, protocol)
        open_study = lifecycle.create_study(user, project, OPEN_STUDY_NAME, protocol)
        lifecycle.lock_study(user, open_study)
        simulate_readers(lifecycle.lock_study(user, finished), READER_COUNT, SEED)
        lifecycle.close_study(user, finished)
        lifecycle.unblind_study(user, finished)
        if liver_proposals.get_cases_without_liver(dataset).exists():
            liver_proposals.start_liver_proposal(dataset, user)
        ensure_dataset_measured(dataset, user)
        for arm in (vhc, gaussian):
            if denoising.get_pending_stimuli(arm):
                denoising.start_denoising(arm, user)
    return open_study, finished


def _denoise_drawn_cases(dataset: Dataset, vhc: Denoising) -> Protocol:
    """Denoise the cases that the study will sample, and return its protocol."""
    count = min(PET_CASE_COUNT, dataset.cases.count())
    draw = Block(key="draw", name="Draw", dataset=dataset.name, case_count=count)
    [drawn] = select_cases(dataset.project, Protocol(title="Draw", seed=SEED, blocks=(draw,)), ())
    sources = [
        source for source in denoising.get_pending_stimuli(vhc) if source.case in drawn.cases
    ]
    with show_progress_bar("Making VHC images") as report:
        for done, source in enumerate(sources):
            report(done, len(sources))
            denoising.denoise_stimulus(vhc, source)
    for case in liver_proposals.get_cases_without_liver(dataset):
        if case in drawn.cases:  # closing the study freezes its regions
            liver_proposals.add_proposed_liver(case)
    protocol = build_pet_study(dataset).replace_fields(seed=SEED, min_gap=count // 2)
    return editing.set_block(protocol, protocol.blocks[0].key, {"case_count": count})
