"""Two readers get the same cases in the same order, but in other arms, and only one gets repeats.

Whatever differs between what their browsers receive, pixels aside, would tell an arm or a repeat.
"""

import hashlib

import pytest
from django.core.files.storage import default_storage

from studies.datasets.store import load_still, load_volume
from studies.design.emails import send_link_email
from studies.design.enrolment import enrol_readers
from studies.design.media import packing, stills, videos
from studies.design.models import Identity, Presentation
from studies.reading.screens import ScreenSerializer
from studies.reading.views import room
from tests.support.mail import run_mail_server
from tests.support.reader_transcripts import (
    collect_secrets,
    normalize_transcript,
    record_transcript,
)
from tests.support.reading_factories import (
    QUALITY,
    add_case,
    build_block,
    create_locked_phase,
    make_dataset,
)

pytestmark = pytest.mark.django_db(transaction=True)


def build_blinding_block(cast, kind, **changes):
    dataset = make_dataset(cast.project, kind, cases=1)
    first = dataset.cases.get().stimuli.first()
    if kind == "volume":
        volume = load_volume(first)
        add_case(
            dataset, first.case.label, {"Overcooked": volume.with_voxels(volume.voxels_zyx * 40)}
        )
    elif kind == "still":
        add_case(dataset, first.case.label, {"Overcooked": load_still(first) // 64})
    question = QUALITY.model_copy(update={"key": f"trust_in_{kind}"})
    return build_block(dataset, key=f"block_of_{kind}", questions=(question,), **changes)


def enrol_matched_readers(phase):
    first, second = enrol_readers(phase, 2)
    for model, copy in zip(first.get_schedule(), second.get_schedule(), strict=True):
        frozen = phase.stimuli.filter(block=model.block, case=model.case).order_by("arm")
        arms = [stimulus for stimulus in frozen if stimulus != model.reference]
        shift = 2 if model.repeat and len(arms) > 2 else 1
        copy.block, copy.case, copy.reference, copy.repeat = (
            model.block,
            model.case,
            model.reference,
            False,
        )
        copy.left, copy.right = (
            shown and arms[(arms.index(shown) + shift) % len(arms)]
            for shown in (model.left, model.right)
        )
        copy.save()
    assert first.get_schedule().filter(repeat=True).exists()
    return first, second


@pytest.fixture
def detect_leaks(live_server, new_page, settings):
    def find_leaks(phase):
        transcripts = []
        for reader in enrol_matched_readers(phase):
            entries = record_transcript(new_page(), live_server.url, reader)
            Identity.objects.create(reader=reader, email="reader@example.org")
            with run_mail_server(settings) as inbox:
                send_link_email(reader.pk)
            entries["email"] = inbox[0]["Subject"] + inbox[0].get_content()
            transcripts.append(normalize_transcript(entries, reader))
        first, second = transcripts
        assert (
            sum("/SCREEN" in key and key.endswith("/0 200") for key in first)
            == reader.get_schedule().count()
        )
        everything = str(transcripts).lower()
        named = [f"names {word}" for word in collect_secrets(phase) if word.lower() in everything]
        return named + [
            f"differs in {key}" for key in first | second if first.get(key) != second.get(key)
        ]

    return find_leaks


def test_only_pixels_differ_between_arms_and_repeats(cast, detect_leaks):
    blocks = (
        build_blinding_block(cast, "volume", repeats=1),
        build_blinding_block(
            cast,
            "still",
            layout="pair",
            repeats=1,
            arms=("Grainy", "Velvet"),
            reference="Overcooked",
        ),
        build_blinding_block(cast, "video"),
    )
    assert detect_leaks(create_locked_phase(cast, *blocks)) == []


def inject_payload_size_leak(monkeypatch):
    def pad_each(streams):
        return {
            arm: packing.pad_to_equal_length({arm: stream})[arm] for arm, stream in streams.items()
        }

    monkeypatch.setattr(stills, "pad_to_equal_length", pad_each)


def inject_etag_leak(monkeypatch):
    def stream_with_etag(request, name, kind, real=room.stream_payload):
        response = real(request, name, kind)
        with default_storage.open(name) as file:
            response["ETag"] = hashlib.sha256(file.read()).hexdigest()
        return response

    monkeypatch.setattr(room, "stream_payload", stream_with_etag)


def make_screen_leak(extra):
    def inject_leak(monkeypatch, real=ScreenSerializer._build_screen):
        def build_leaking_screen(self, presentation, layout):
            return real(self, presentation, layout) | {
                "x": extra(Presentation.objects.get(pk=presentation.pk))
            }

        monkeypatch.setattr(ScreenSerializer, "_build_screen", build_leaking_screen)

    return inject_leak


def inject_frame_size_leak(monkeypatch):
    def pad_files(files):
        length = max(map(len, files.values())) + 8
        gaps = {arm: length - len(file) for arm, file in files.items()}
        return {
            arm: files[arm] + gap.to_bytes(4) + b"free" + bytes(gap - 8)
            for arm, gap in gaps.items()
        }

    monkeypatch.setattr(videos, "_pad_to_equal_frame_sizes", pad_files)


@pytest.mark.parametrize(
    ("kind", "inject", "expected"),
    [
        pytest.param("still", inject_payload_size_leak, "/SCREEN0/0 200", id="payload size"),
        pytest.param(
            "still",
            make_screen_leak(lambda presentation: int(presentation.repeat)),
            "/answers",
            id="repeat flag",
        ),
        pytest.param(
            "still", inject_etag_leak, "/SCREEN0/0 200", id="ETag", marks=pytest.mark.slow
        ),
        pytest.param(
            "still",
            make_screen_leak(lambda presentation: presentation.case.label),
            "names Patient-0",
            id="case label",
            marks=pytest.mark.slow,
        ),
        pytest.param(
            "video",
            inject_frame_size_leak,
            "/SCREEN0/0 200",
            id="frame sizes",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_injected_leak_is_detected(cast, detect_leaks, monkeypatch, kind, inject, expected):
    inject(monkeypatch)
    detected = detect_leaks(create_locked_phase(cast, build_blinding_block(cast, kind, repeats=1)))
    assert any(expected in leak for leak in detected), detected
