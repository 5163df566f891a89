import django.db.models.deletion
import django.utils.timezone
import uuid
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('design', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='StillMetrics',
            fields=[
                ('stimulus', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='metrics', serialize=False, to='design.frozenstimulus')),
                ('values', models.JSONField(help_text='By metric; empty if the two cannot be compared.')),
                ('version', models.CharField(max_length=40)),
            ],
            options={
                'verbose_name_plural': 'still metrics',
            },
        ),
        migrations.CreateModel(
            name='TruthTable',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ('rows', models.JSONField(help_text='A list of {case, truth, lesion, weight, centre_mm}.')),
                ('study', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='truth_tables', to='design.study')),
            ],
            options={
                'ordering': ['created_at'],
            },
        ),
        migrations.CreateModel(
            name='Exclusion',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ('number', models.PositiveIntegerField(help_text="Among this reader's, from 1.")),
                ('excluded', models.BooleanField()),
                ('reason', models.TextField()),
                ('after_unblinding', models.BooleanField()),
                ('reader', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='exclusions', to='design.reader')),
            ],
            options={
                'ordering': ['reader__number', 'number'],
                'constraints': [models.UniqueConstraint(fields=('reader', 'number'), name='decided_once')],
            },
        ),
    ]
