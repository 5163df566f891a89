"""Packs a case's stimuli once, and stores the result."""

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import partial
from uuid import UUID

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import IntegrityError, transaction
from django.utils import timezone

from studies.datasets.arrays import serialize_grid
from studies.datasets.models import Case, Stimulus
from studies.datasets.store import load_ct, load_still, load_volume, save_new_files
from studies.design.media.models import Bundle, Payload
from studies.design.media.packing import PackedCase
from studies.design.media.stills import pack_stills

UNUSED_RETENTION = timedelta(days=1)


def get_or_create_bundle(case: Case, stimuli: Sequence[Stimulus]) -> Bundle:
    """Return the bundle of `stimuli`, which are all of one kind, packing it on first use."""
    sources = [
        *sorted({f"{stimulus.pk} {stimulus.sha256}" for stimulus in stimuli}),
        str(case.ct.name),
    ]
    key = hashlib.sha256("\n".join(sources).encode()).hexdigest()
    if not Bundle.objects.filter(key=key).exists():
        packed = _pack_stimuli(case, stimuli)
        with suppress(IntegrityError):  # another process stored it first
            _store_bundle(case, key, packed)
        delete_unused_bundles([case.pk])
    return Bundle.objects.get(key=key)


def delete_unused_bundles(case_ids: Iterable[UUID]) -> None:
    """Delete the cases' bundles that no phase uses and that are older than `UNUSED_RETENTION`.

    Recent bundles are kept, since a preview is usually followed by another or by the study.
    """
    expired = Bundle.objects.filter(
        case__in=case_ids, created_at__lt=timezone.now() - UNUSED_RETENTION
    )
    expired.exclude(payloads__uses__isnull=False).delete()


def _pack_stimuli(case: Case, stimuli: Sequence[Stimulus]) -> PackedCase:
    # SciPy and PyAV are slow to import, and the web process seldom needs them.
    by_id = {str(stimulus.pk): stimulus for stimulus in stimuli}
    if stimuli[0].kind == Stimulus.Kind.VOLUME:
        from studies.design.media.volumes import pack_volumes

        return pack_volumes(
            {pk: load_volume(source) for pk, source in by_id.items()}, load_ct(case)
        )
    if stimuli[0].kind == Stimulus.Kind.STILL:
        return pack_stills({pk: load_still(source) for pk, source in by_id.items()})
    from studies.design.media.videos import open_video_source, pack_videos

    openers = {pk: partial(default_storage.open, str(source.file)) for pk, source in by_id.items()}
    return pack_videos({pk: open_video_source(opener) for pk, opener in openers.items()})


def _store_bundle(case: Case, key: str, packed: PackedCase) -> None:
    bodies = packed.bodies | ({"ct": packed.companion} if packed.companion else {})
    files = {f"-{index}.bin": ContentFile(body) for index, body in enumerate(bodies.values())}
    with save_new_files(case.dataset, files) as names, transaction.atomic():
        stored = dict(zip(bodies, names, strict=True))
        bundle = Bundle.objects.create(
            case=case,
            key=key,
            layout=packed.layout,
            grid=serialize_grid(packed.grid) if packed.grid else None,
            ct=stored.pop("ct", ""),
        )
        Payload.objects.bulk_create(
            Payload(bundle=bundle, stimulus_id=pk, file=name) for pk, name in stored.items()
        )
