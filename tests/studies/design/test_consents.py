from importlib import import_module

import pytest
from django.apps import apps
from django.db import IntegrityError, connection, transaction
from django.test import Client
from django.utils import timezone

from studies.design import invitations, lifecycle
from studies.design.amendments import amend_protocol
from studies.design.enrolment import enrol_readers
from studies.design.links import get_personal_path
from studies.design.reader_lists import Invitee
from tests.support.studies import create_draft_study, create_locked_phase, make_block


def post_consent(reader, version):
    data = {"version": version, "specialty": "Radiology", "years_experience": 7, "agrees": "on"}
    assert Client().post(get_personal_path(reader), data).status_code == 302


def amend_consent(cast, study, text):
    amend_protocol(
        cast.coordinator, study, study.protocol.replace_fields(consent=text), "Ethics board"
    )


def test_each_consent_is_kept_and_shown_after_erasure(cast, phase, client_of):
    [reader] = invitations.invite_readers(cast.coordinator, phase, [Invitee("Reader One")])
    post_consent(reader, 1)
    amend_consent(cast, phase.study, "Second text.")
    post_consent(reader, 2)
    post_consent(reader, 2)
    invitations.erase_identity(cast.coordinator, reader)

    client = client_of(cast.coordinator)
    first, second = client.get(f"/api/readers/{reader.pk}/").json()["consents"]
    assert (first["version"], first["text"]) == (1, "I agree.")
    assert (second["version"], second["text"]) == (2, "Second text.")
    assert first["created_at"] < second["created_at"]
    html = client.get(f"/studies/{phase.study_id}/readers/").text
    assert all(text in html for text in ("Version 1,", "Version 2,", "I agree.", "Second text."))
    assert "Reader One" not in html
    for modify in (reader.consents.all().delete, lambda: reader.consents.update(text="Other")):
        with pytest.raises(IntegrityError), transaction.atomic():
            modify()


def test_default_consent_text_is_stored_as_shown(cast, stills):
    [reader] = enrol_readers(create_locked_phase(cast, make_block(stills), consent=""))
    html = Client().get(get_personal_path(reader)).text
    post_consent(reader, 1)
    assert f"<p>{reader.consents.get().text}</p>" in html


def test_study_with_a_consent_in_its_preview_can_be_deleted(cast, stills):
    study = create_draft_study(cast, make_block(stills))
    post_consent(lifecycle.start_preview(cast.coordinator, study), 1)
    lifecycle.delete_study(cast.coordinator, study)
    assert not cast.project.studies.exists()


def test_migration_recovers_the_text_of_each_version(cast, stills):
    phase = create_locked_phase(cast, make_block(stills), consent="Third.", consent_version=3)
    readers, consented_at = enrol_readers(phase, 4), timezone.now()
    amend_consent(cast, phase.study, "Fourth.")
    amend_protocol(
        cast.coordinator, phase.study, phase.study.protocol.replace_fields(title="Other"), "Typo"
    )
    amend_consent(cast, phase.study, "Fifth.")
    for reader, version in zip(readers, (3, 4, 5), strict=False):
        phase.readers.filter(pk=reader.pk).update(
            consent_version=version, consented_at=consented_at
        )

    migration = import_module("studies.design.migrations.0003_copy_consents")
    migration.copy_consents(apps, connection.schema_editor())
    assert [list(reader.consents.values_list("text", "created_at")) for reader in readers] == [
        [("Third.", consented_at)],
        [("Fourth.", consented_at)],
        [("Fifth.", consented_at)],
        [],
    ]
