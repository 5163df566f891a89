"""The database itself refuses to update or delete the rows of every `AppendOnly` model."""

from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest
from django.apps import apps
from django.core.management import call_command
from django.db import IntegrityError, connection, transaction
from django.db.models import Model
from django.db.models.signals import pre_delete
from django.utils import timezone

from studies.core.models import AppendOnly, AuditEntry, DeletionPermit, delete_with_dependents
from studies.design import lifecycle
from studies.design.models import Amendment, Consent, Withdrawal
from studies.reading.models import Response, Submission
from studies.results.models import Exclusion, ResultVersion, TruthTable
from tests.support.studies import create_draft_study, create_small_dataset, make_block

MODELS = [model for model in apps.get_models() if issubclass(model, AppendOnly)]


@pytest.fixture
def reader(cast):
    """The reader of a preview, in a study that has a row in every append-only table."""
    dataset = create_small_dataset(cast.project, kind="still")
    study = create_draft_study(cast, make_block(dataset))
    reader = lifecycle.start_preview(cast.coordinator, study)
    screen, decision = reader.presentations.first(), {"number": 1, "after_unblinding": False}
    submission = Submission.objects.create(
        presentation=screen, revision=1, key=uuid4(), active_ms=1
    )
    Response.objects.create(submission=submission, question="quality", value=1)
    Consent.objects.create(reader=reader, version=1)
    Exclusion.objects.create(reader=reader, excluded=True, **decision)
    ResultVersion.objects.create(
        phase=reader.phase, phase_ended_at=timezone.now(), changes=[], inputs={}, **decision
    )
    Amendment.objects.create(study=study, number=1, user=cast.coordinator, changes=[])
    Withdrawal.objects.create(study=study, case=dataset.cases.last())
    TruthTable.objects.create(study=study, rows=[])
    assert all(count_rows().values())
    return reader


def count_rows():
    return {model: model.objects.count() for model in MODELS}


def assert_refused(statement):
    connection.check_constraints()  # PostgreSQL truncates no table that has pending checks
    with (
        pytest.raises(IntegrityError, match="is append-only"),
        transaction.atomic(),
        connection.cursor() as cursor,
    ):
        cursor.execute(statement)


def test_raw_sql_cannot_change_or_remove_a_row(reader):
    templates = ["UPDATE {0} SET id = id", "DELETE FROM {0}", "DELETE FROM {0} WHERE id = id"]
    is_sqlite = connection.vendor == "sqlite"
    templates.append("REPLACE INTO {0} SELECT * FROM {0}" if is_sqlite else "TRUNCATE {0} CASCADE")
    expected = count_rows()
    for model in MODELS:
        for template in templates:
            assert_refused(template.format(model._meta.db_table))
    assert count_rows() == expected


def test_orm_cascade_cannot_remove_a_row(reader):
    expected = count_rows()
    for row in (reader, reader.phase, reader.phase.study, Response.objects.get()):
        with pytest.raises(IntegrityError, match="is append-only"), transaction.atomic():
            Model.delete(row)
    assert count_rows() == expected


def test_new_preview_removes_the_answers_to_an_outdated_one(cast, reader):
    study = reader.phase.study
    lifecycle.update_draft(cast.coordinator, study, lambda draft: draft.replace_fields(seed=2))
    lifecycle.start_preview(cast.coordinator, study)
    remaining = {model for model, row_count in count_rows().items() if row_count}
    assert remaining == {AuditEntry, Amendment, Withdrawal, TruthTable}
    assert_refused("DELETE FROM design_amendment")


def test_deleting_a_study_keeps_only_its_audit_entries(cast, reader):
    lifecycle.delete_study(cast.coordinator, reader.phase.study)
    assert {model for model, row_count in count_rows().items() if row_count} == {AuditEntry}
    assert_refused("DELETE FROM core_auditentry")


def test_permit_is_invisible_to_other_connections_and_ends_with_an_error(reader, transactional_db):
    def count_permits():
        try:
            return DeletionPermit.objects.count()
        finally:
            connection.close()

    def interrupt_deletion(**_):
        with ThreadPoolExecutor(1) as pool:
            raise RuntimeError(DeletionPermit.objects.count(), pool.submit(count_permits).result())

    pre_delete.connect(interrupt_deletion, type(reader))
    try:
        with pytest.raises(RuntimeError) as raised:
            delete_with_dependents(reader.phase)
    finally:
        pre_delete.disconnect(interrupt_deletion, type(reader))
    assert raised.value.args == (1, 0)
    assert_refused("DELETE FROM reading_response")


def test_flush_empties_the_tables_and_leaves_them_protected(reader, transactional_db):
    call_command("flush", interactive=False, inhibit_post_migrate=True)
    assert not any(count_rows().values())
    AuditEntry.objects.create(action="after the flush")
    verb = "TRUNCATE" if connection.vendor == "postgresql" else "DELETE FROM"
    assert_refused(f"{verb} core_auditentry")
