import django.db.models.deletion
import django.utils.timezone
import uuid
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('core', '0001_initial'),
        ('datasets', '0001_initial'),
        ('experiments', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='Comparison',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ('name', models.CharField(max_length=50)),
                ('volumes', models.JSONField(help_text='The ids of its stimuli.')),
                ('subjects', models.JSONField(help_text='The ids of their subjects.')),
                ('simulated', models.BooleanField(help_text='Whether any of the volumes is.')),
                ('plan', models.JSONField()),
                ('filters', models.JSONField()),
                ('file', models.FileField(blank=True, help_text='Its scores and pictures, once it has run.', upload_to='')),
                ('job', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='core.job')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.project')),
            ],
            options={
                'ordering': ['-created_at'],
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Rendering',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ('options', models.JSONField()),
                ('dataset', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='rendering', to='datasets.dataset')),
                ('job', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='core.job')),
            ],
            options={
                'ordering': ['-created_at'],
            },
        ),
        migrations.CreateModel(
            name='StoredScene',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ('name', models.CharField(max_length=90)),
                ('scene', models.JSONField(help_text='The transfer function, camera, light and clip planes.')),
                ('interaction', models.JSONField(help_text='A recorded path, for its video.', null=True)),
                ('preview', models.BinaryField(default=b'', help_text='A small JPEG.')),
                ('preview_job', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='core.job')),
                ('volume', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='scenes', to='datasets.stimulus')),
            ],
            options={
                'verbose_name': 'scene',
                'ordering': ['name', 'created_at'],
            },
        ),
        migrations.CreateModel(
            name='Training',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ('name', models.CharField(max_length=50)),
                ('volumes', models.JSONField(help_text='The ids of its stimuli.')),
                ('subjects', models.JSONField(help_text='The ids of their subjects.')),
                ('simulated', models.BooleanField(help_text='Whether any of the volumes is.')),
                ('plan', models.JSONField()),
                ('job', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='core.job')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='core.project')),
            ],
            options={
                'ordering': ['-created_at'],
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Trainee',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ('name', models.CharField(max_length=80)),
                ('plan', models.JSONField()),
                ('history', models.JSONField(default=list, help_text='The losses of each epoch.')),
                ('range_test', models.JSONField(default=list)),
                ('denoiser', models.OneToOneField(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='experiments.denoiser')),
                ('training', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='trainees', to='scenes.training')),
            ],
            options={
                'ordering': ['created_at'],
            },
        ),
        migrations.CreateModel(
            name='Take',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ('name', models.CharField(choices=[('1 SPP', '1 SPP'), ('10 SPP', '10 SPP'), ('Video', 'Video')], max_length=10)),
                ('file', models.FileField(upload_to='')),
                ('fps', models.PositiveSmallIntegerField(null=True)),
                ('provenance', models.JSONField()),
                ('case', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='takes', to='datasets.case')),
            ],
            options={
                'ordering': ['created_at'],
                'constraints': [models.UniqueConstraint(fields=('case', 'name'), name='take_once')],
            },
        ),
    ]
