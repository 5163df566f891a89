from django.db import migrations, models

import studies.experiments.models


class Migration(migrations.Migration):
    dependencies = [("experiments", "0004_training_run_data_erased")]

    operations = [
        migrations.AlterField(
            model_name="denoiser",
            name="source",
            field=models.CharField(
                choices=studies.experiments.models.get_source_choices, max_length=20
            ),
        ),
    ]
