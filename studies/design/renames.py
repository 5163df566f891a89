"""Keeps each block on its dataset and arms when they are renamed.

A protocol refers to them by name, so that it can move between projects. A draft is rewritten with
the rename. A locked protocol is hashed and keeps its names; its datasets and arms are those of its
frozen stimuli.
"""

from collections.abc import Callable, Mapping
from typing import Any

from django.db import transaction

from studies.datasets.models import Arm, Dataset
from studies.design.models import Study
from studies.design.protocol import Block, Protocol


def rename_in_drafts(instance: Dataset | Arm, update_fields: Any, **_: Any) -> None:
    """Handle `pre_save`: if the name of `instance` changes, rewrite the blocks that use it."""
    if instance._state.adding or (update_fields is not None and "name" not in update_fields):
        return
    with transaction.atomic():
        stored = type(instance).objects.select_for_update(no_key=True).get(pk=instance.pk)
        if stored.name == instance.name:
            return
        dataset = stored.dataset if isinstance(stored, Arm) else stored

        def rename_in_block(block: Block) -> Block:
            if block.dataset != dataset.name:
                return block
            if isinstance(instance, Arm):
                return _rename_arms(block, {stored.name: instance.name})
            return block.model_copy(update={"dataset": instance.name})

        drafts = Study.objects.filter(
            project=dataset.project_id, state__in=[Study.State.DRAFT, Study.State.PILOT]
        )
        for study in drafts.select_for_update(no_key=True):
            study.draft = _map_blocks(study.protocol, rename_in_block).as_json()
            study.save(update_fields=["draft"])


def resolve_dataset_names(study: Study) -> Protocol:
    """Return the protocol of `study` with the current name of each block's dataset."""
    main_phase = study.main_phase
    if main_phase is None:
        return study.protocol
    names = dict(main_phase.stimuli.values_list("block", "case__dataset__name").distinct())
    return _map_blocks(
        main_phase.protocol,
        lambda block: block.model_copy(update={"dataset": names.get(block.key, block.dataset)}),
    )


def resolve_names(study: Study) -> Protocol:
    """Return the protocol of `study` with the current names of its datasets and arms."""
    protocol, main_phase = resolve_dataset_names(study), study.main_phase
    if main_phase is None:
        return protocol
    names = main_phase.stimuli.values_list("arm", "stimulus__arm__name").distinct()
    return _map_blocks(
        protocol, lambda block: _rename_arms(block, dict(names.filter(block=block.key)))
    )


def _rename_arms(block: Block, new_names: Mapping[str, str]) -> Block:
    """A new name that `block` already lists is kept once."""
    arms = tuple(dict.fromkeys(new_names.get(arm, arm) for arm in block.arms))
    reference = block.reference and new_names.get(block.reference, block.reference)
    return block.model_copy(update={"arms": arms, "reference": reference})


def _map_blocks(protocol: Protocol, change: Callable[[Block], Block]) -> Protocol:
    return protocol.replace_fields(blocks=[change(block) for block in protocol.blocks])
