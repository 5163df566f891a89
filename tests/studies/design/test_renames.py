import pytest

from inference.errors import InputError
from studies.datasets.services import rename_dataset
from studies.design import lifecycle
from studies.design.models import Phase, Study
from studies.design.outline import build_outline
from tests.support.studies import create_draft_study, create_small_dataset, make_block


def get_dataset_ids(phase):
    return set(phase.stimuli.values_list("case__dataset", flat=True))


def rename_and_reuse_name(cast, dataset):
    previous_name = dataset.name
    rename_dataset(dataset, cast.coordinator, "Renamed")
    create_small_dataset(cast.project, name=previous_name, kind="still")


@pytest.mark.parametrize("is_pilot", [False, True])
def test_draft_follows_its_renamed_dataset(cast, stills, is_pilot):
    study = create_draft_study(cast, make_block(stills))
    if is_pilot:
        lifecycle.start_pilot(cast.coordinator, study)
    rename_and_reuse_name(cast, stills)
    assert get_dataset_ids(lifecycle.lock_study(cast.coordinator, study)) == {stills.pk}


def test_refused_rename_leaves_drafts_unchanged(cast, stills):
    study = create_draft_study(cast, make_block(stills))
    create_small_dataset(cast.project, name="Taken", cases=1)
    with pytest.raises(InputError, match="already has"):
        rename_dataset(stills, cast.coordinator, "Taken")
    assert Study.objects.get().draft == study.draft


def test_locked_study_previews_and_copies_its_own_dataset(cast, stills, phase):
    rename_and_reuse_name(cast, stills)
    study = Study.objects.get()
    assert get_dataset_ids(lifecycle.start_preview(cast.coordinator, study).phase) == {stills.pk}
    assert build_outline(study).protocol.blocks[0].dataset == "Renamed"
    copy = lifecycle.copy_study(cast.coordinator, study)
    assert get_dataset_ids(lifecycle.lock_study(cast.coordinator, copy)) == {stills.pk}
    stored = Phase.objects.get(pk=phase.pk)
    assert (stored.sha256, stored.protocol_json) == (phase.sha256, phase.protocol_json)


def test_locked_preview_shows_only_frozen_cases(cast, stills, phase):
    stills.cases.create(label="Case 00", subject=stills.cases.first().subject)
    stimulus = stills.arms.first().stimuli.first()
    stimulus.pk, stimulus.case = None, stills.cases.get(label="Case 00")
    stimulus.save()
    lifecycle.withdraw_case(cast.coordinator, phase.study, stills.cases.get(label="Case 01"), "Bad")
    preview = lifecycle.start_preview(cast.coordinator, phase.study).phase
    labels = set(preview.stimuli.values_list("case__label", flat=True))
    assert labels == {"Case 02", "Case 03", "Case 04"}


def test_studies_follow_a_renamed_arm(cast, stills):
    other = create_small_dataset(cast.project, name="Other", kind="still")
    block = make_block(stills, arms=["vhc"], reference="standard")
    draft, unrelated = create_draft_study(cast, block), create_draft_study(cast, make_block(other))
    locked = lifecycle.lock_study(cast.coordinator, create_draft_study(cast, block)).study
    for arm in stills.arms.all():
        arm.name += " renamed"
        arm.save(update_fields=["name"])

    assert get_dataset_ids(lifecycle.start_preview(cast.coordinator, locked).phase) == {stills.pk}
    for study in (draft, lifecycle.copy_study(cast.coordinator, locked)):
        [frozen] = lifecycle.lock_study(cast.coordinator, study).protocol.blocks
        assert (frozen.arms, frozen.reference) == (("vhc renamed",), "standard renamed")
    assert Study.objects.get(pk=unrelated.pk).draft == unrelated.draft
