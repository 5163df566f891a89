"""Create a `Consent` for the latest consent of each reader, which is all that was stored."""

from django.db import migrations

DEFAULT_CONSENT_TEXT = (
    "Your answers, the time that you take and facts about your display are stored for research. "
    "You can stop at any time."
)


def get_texts_by_version(phase):
    """Each amendment of the consent text raised its version by 1, and logged the previous text."""
    version = phase.protocol_json["consent_version"]
    texts = {version: phase.protocol_json["consent"]}
    if phase.kind == "main":
        for amendment in phase.study.amendments.order_by("-number"):
            for change in amendment.changes:
                if change["what"] == "consent":
                    version -= 1
                    texts[version] = change["before"]
    return texts


def copy_consents(apps, schema_editor):
    Consent = apps.get_model("design", "Consent")
    alias = schema_editor.connection.alias
    for phase in apps.get_model("design", "Phase").objects.using(alias):
        texts = get_texts_by_version(phase)
        Consent.objects.using(alias).bulk_create(
            Consent(
                reader=reader,
                version=reader.consent_version,
                text=texts[reader.consent_version] or DEFAULT_CONSENT_TEXT,
                created_at=reader.consented_at,
            )
            for reader in phase.readers.exclude(consented_at=None)
        )


class Migration(migrations.Migration):
    dependencies = [("design", "0002_consent")]

    operations = [migrations.RunPython(copy_consents, migrations.RunPython.noop)]
