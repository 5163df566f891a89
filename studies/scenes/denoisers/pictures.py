"""Removes a deleted volume's pixels from the comparisons that were rendered from it."""

from functools import partial
from io import BytesIO
from typing import Any
from uuid import UUID

import numpy as np
from django.core.files.base import ContentFile
from django.db import transaction

from studies.datasets.models import Stimulus
from studies.scenes.models import Comparison


def schedule_picture_removal(instance: Stimulus, **_: Any) -> None:
    """Receive `post_delete` of a stimulus. Files change only once the deletion is committed."""
    if instance.kind == Stimulus.Kind.VOLUME:
        transaction.on_commit(partial(remove_comparison_pictures, instance.pk))


def remove_comparison_pictures(volume_id: UUID) -> None:
    """Drop the crops and FLIP maps of each comparison of this volume, and keep its scores."""
    for comparison in Comparison.objects.filter(volumes__icontains=str(volume_id)).exclude(file=""):
        from studies.scenes.denoisers.comparisons import load_evaluation

        evaluation, old_name = load_evaluation(comparison), str(comparison.file.name)
        if evaluation.results.examples:
            evaluation.results.examples = []
            evaluation.crops = evaluation.flip_maps = np.empty(0, np.uint8)
            evaluation.save(content := BytesIO())
            name = f"comparisons/{comparison.pk}-scores.npz"
            comparison.file.save(name, ContentFile(content.getvalue()))
            comparison.file.storage.delete(old_name)
