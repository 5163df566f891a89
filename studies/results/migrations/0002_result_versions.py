import django.db.models.deletion
import django.utils.timezone
import uuid
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('datasets', '0001_initial'),
        ('design', '0001_initial'),
        ('results', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='FrozenMeasurement',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ('source_id', models.UUIDField(help_text='The region or reference stimulus; it may be deleted.')),
                ('values', models.JSONField(help_text='By metric; null until they are computed.', null=True)),
                ('pending_reference', models.ForeignKey(help_text='Protects the reference stimulus until the values are computed.', null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='datasets.stimulus')),
                ('phase', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='frozen_measurements', to='design.phase')),
                ('stimulus', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='datasets.stimulus')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('phase', 'stimulus', 'source_id'), name='frozen_measurement_once')],
            },
        ),
        migrations.CreateModel(
            name='ResultVersion',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ('phase_ended_at', models.DateTimeField(help_text='A reopened study starts again at version 1.')),
                ('number', models.PositiveIntegerField()),
                ('reason', models.TextField()),
                ('changes', models.JSONField(help_text='One sentence for each change from the previous version.')),
                ('after_unblinding', models.BooleanField()),
                ('inputs', models.JSONField(help_text='A ResultInputs.')),
                ('phase', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='result_versions', to='design.phase')),
            ],
            options={
                'ordering': ['number'],
                'constraints': [models.UniqueConstraint(fields=('phase', 'phase_ended_at', 'number'), name='result_version_once')],
            },
        ),
    ]
