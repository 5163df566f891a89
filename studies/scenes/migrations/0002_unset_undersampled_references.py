"""A long render that was capped below 32 SPP is no longer its dataset's reference."""

from django.db import migrations

MIN_REFERENCE_SPP = 32


def unset_undersampled_references(apps, schema_editor):
    renderings = apps.get_model("scenes", "Rendering").objects.filter(
        dataset__reference_arm__origin="rendered", dataset__reference_arm__name="Converged"
    )
    dataset_ids = [
        dataset_id
        for dataset_id, options in renderings.values_list("dataset", "options")
        if options.get("max_spp", MIN_REFERENCE_SPP) < MIN_REFERENCE_SPP
    ]
    apps.get_model("datasets", "Dataset").objects.filter(pk__in=dataset_ids).update(
        reference_arm=None
    )


class Migration(migrations.Migration):
    dependencies = [
        ("scenes", "0001_initial"),
        ("experiments", "0002_store_arm_roles_and_origins"),
    ]

    operations = [migrations.RunPython(unset_undersampled_references, migrations.RunPython.noop)]
