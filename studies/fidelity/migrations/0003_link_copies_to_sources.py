"""Links stored copies to their source cases, and deletes crops whose source was deleted."""

from functools import partial

from django.db import migrations, transaction
from django.db.models import FileField, ProtectedError, RestrictedError
from django.db.models.deletion import Collector


def delete_with_files(row, database):
    """Delete `row`, its dependents and their files, unless a study or scene protects it.

    Historical models send no signals to the handlers that normally delete files.
    """
    collector = Collector(database)
    collector.can_fast_delete = lambda *args, **kwargs: False  # every row must be listed in `data`
    try:
        collector.collect([row])
    except (ProtectedError, RestrictedError):
        return
    for model, instances in collector.data.items():
        for field in model._meta.fields:
            if isinstance(field, FileField):
                for file in filter(None, (getattr(each, field.name) for each in instances)):
                    transaction.on_commit(partial(file.storage.delete, file.name), database)
    collector.delete()


def link_lesion_copies(apps, schema_editor):
    """A copy whose source is gone is kept: it is a dataset that a user made and can see."""
    cases, datasets = (apps.get_model("datasets", name).objects for name in ("Case", "Dataset"))
    links = apps.get_model("fidelity", "CaseCopy").objects
    jobs = apps.get_model("core", "Job").objects.filter(function="fidelity.insert_lesions")
    for arguments in jobs.order_by("created_at").values_list("arguments", flat=True):
        if source := cases.filter(stimuli=arguments["source_id"]).first():
            # A copy whose jobs are still queued has no case by which to tell that it is real.
            if not source.dataset.simulated:
                datasets.filter(pk=arguments["dataset_id"]).update(simulated=False)
            for case in cases.filter(dataset=arguments["dataset_id"], label=source.label):
                links.get_or_create(case=case, defaults={"source": source})


def link_or_delete_crops(apps, schema_editor):
    cases = apps.get_model("datasets", "Case").objects
    links = apps.get_model("fidelity", "CaseCopy").objects
    for check in apps.get_model("fidelity", "FidelityCheck").objects.exclude(gallery=None):
        for index, worst_case in enumerate(check.assessment["gallery"]):
            label = f"Worst {index + 1} in {worst_case['scan']}"[:100]
            for crop in cases.filter(dataset=check.gallery_id, label=label):
                sources = cases.filter(dataset=check.dataset_id, subject=crop.subject_id)
                if source := sources.filter(label=worst_case["scan"]).first():
                    links.get_or_create(case=crop, defaults={"source": source})
    crops = cases.filter(stimuli__provenance__has_key="finding", label__startswith="Worst ")
    database = schema_editor.connection.alias
    for crop in list(crops.exclude(pk__in=links.values("case")).distinct()):
        dataset, subject = crop.dataset, crop.subject
        delete_with_files(crop, database)
        if not (dataset.cases.exists() or dataset.held.exists() or dataset.imports.exists()):
            delete_with_files(dataset, database)
        if not subject.cases.exists():
            delete_with_files(subject, database)


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0002_stable_job_names"),
        ("design", "0001_initial"),
        ("experiments", "0002_store_arm_roles_and_origins"),
        ("fidelity", "0002_case_copy"),
        ("scenes", "0001_initial"),
    ]

    operations = [
        migrations.RunPython(link_lesion_copies, migrations.RunPython.noop),
        migrations.RunPython(link_or_delete_crops, migrations.RunPython.noop),
    ]
