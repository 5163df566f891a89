import django.db.models.deletion
import django.utils.timezone
import uuid
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('core', '0001_initial'),
        ('datasets', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='Reader',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ('number', models.PositiveIntegerField(help_text='With the seed, it decides the schedule.')),
                ('simulated', models.BooleanField(default=False)),
                ('by_open_link', models.BooleanField(default=False)),
                ('list_unfinished', models.BooleanField(default=False, help_text='The list that invited them is not yet enrolled to its end.')),
                ('link_digest', models.CharField(max_length=64, unique=True)),
                ('link_number', models.PositiveIntegerField(default=1)),
                ('revoked_at', models.DateTimeField(null=True)),
                ('emailed_at', models.DateTimeField(null=True)),
                ('consent_version', models.PositiveIntegerField(null=True)),
                ('consented_at', models.DateTimeField(null=True)),
                ('specialty', models.CharField(blank=True, max_length=100)),
                ('years_experience', models.PositiveSmallIntegerField(null=True)),
                ('display_check', models.JSONField(null=True)),
            ],
            options={
                'ordering': ['number'],
            },
        ),
        migrations.CreateModel(
            name='Phase',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ('kind', models.CharField(choices=[('preview', 'Preview'), ('pilot', 'Pilot'), ('main', 'Main')], max_length=10)),
                ('protocol_json', models.JSONField()),
                ('sha256', models.CharField(help_text='Of the protocol and stimuli as frozen.', max_length=64)),
                ('sealed_key', models.JSONField(help_text="Each block's arms, in the order of their codes. Secret until unblinding.")),
                ('ended_at', models.DateTimeField(null=True)),
                ('open_link_digest', models.CharField(blank=True, db_index=True, max_length=64)),
                ('open_link_number', models.PositiveIntegerField(default=0)),
                ('open_link_cap', models.PositiveIntegerField(default=0)),
                ('preparation', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='core.job')),
            ],
            options={
                'ordering': ['created_at'],
            },
        ),
        migrations.CreateModel(
            name='Bundle',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ('key', models.CharField(help_text='A hash of what it was made from.', max_length=64, unique=True)),
                ('layout', models.JSONField(help_text='How a browser reads any of its payloads.')),
                ('grid', models.JSONField(help_text='Where its voxels lie. Readers never get this.', null=True)),
                ('ct', models.FileField(blank=True, upload_to='')),
                ('case', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='datasets.case')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Identity',
            fields=[
                ('reader', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='identity', serialize=False, to='design.reader')),
                ('name', models.CharField(blank=True, max_length=150)),
                ('email', models.EmailField(blank=True, db_index=True, max_length=254)),
            ],
            options={
                'verbose_name_plural': 'identities',
            },
        ),
        migrations.CreateModel(
            name='Payload',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ('file', models.FileField(upload_to='')),
                ('bundle', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='payloads', to='design.bundle')),
                ('stimulus', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='datasets.stimulus')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.AddField(
            model_name='reader',
            name='phase',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='readers', to='design.phase'),
        ),
        migrations.CreateModel(
            name='FrozenStimulus',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ('block', models.CharField(max_length=40)),
                ('arm', models.CharField(max_length=100)),
                ('case', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='datasets.case')),
                ('stimulus', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='datasets.stimulus')),
                ('phase', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='stimuli', to='design.phase')),
            ],
        ),
        migrations.CreateModel(
            name='Presentation',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ('sitting', models.PositiveSmallIntegerField()),
                ('position', models.PositiveIntegerField(help_text='Within the sitting, from 1.')),
                ('block', models.CharField(max_length=40)),
                ('repeat', models.BooleanField(default=False)),
                ('completed_at', models.DateTimeField(null=True)),
                ('active_ms', models.PositiveBigIntegerField(default=0)),
                ('case', models.ForeignKey(db_constraint=False, db_index=False, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='datasets.case')),
                ('left', models.ForeignKey(db_constraint=False, db_index=False, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='design.frozenstimulus')),
                ('reader', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='presentations', to='design.reader')),
                ('reference', models.ForeignKey(db_constraint=False, db_index=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='design.frozenstimulus')),
                ('right', models.ForeignKey(db_constraint=False, db_index=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='design.frozenstimulus')),
            ],
        ),
        migrations.CreateModel(
            name='Study',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ('name', models.CharField(help_text='For the study team. Readers never see it.', max_length=150)),
                ('state', models.CharField(choices=[('draft', 'Draft'), ('pilot', 'Pilot'), ('locked', 'Locked'), ('closed', 'Closed')], default='draft', max_length=10)),
                ('draft', models.JSONField(help_text='The protocol. It stays as it was when the study was locked.')),
                ('closed_at', models.DateTimeField(null=True)),
                ('unblinded_at', models.DateTimeField(null=True)),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='studies', to='core.project')),
            ],
            options={
                'verbose_name_plural': 'studies',
                'ordering': ['-created_at'],
            },
        ),
        migrations.AddField(
            model_name='phase',
            name='study',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='phases', to='design.study'),
        ),
        migrations.CreateModel(
            name='Amendment',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ('number', models.PositiveIntegerField()),
                ('reason', models.TextField()),
                ('changes', models.JSONField(help_text='A list of {what, before, after}.')),
                ('user', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('study', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='amendments', to='design.study')),
            ],
            options={
                'ordering': ['number'],
            },
        ),
        migrations.CreateModel(
            name='Withdrawal',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ('reason', models.TextField()),
                ('case', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='datasets.case')),
                ('study', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='withdrawals', to='design.study')),
            ],
            options={
                'ordering': ['created_at'],
            },
        ),
        migrations.CreateModel(
            name='Prepared',
            fields=[
                ('frozen', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='prepared', serialize=False, to='design.frozenstimulus')),
                ('payload', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='uses', to='design.payload')),
            ],
        ),
        migrations.AddConstraint(
            model_name='reader',
            constraint=models.UniqueConstraint(fields=('phase', 'number'), name='reader_once'),
        ),
        migrations.AddConstraint(
            model_name='frozenstimulus',
            constraint=models.UniqueConstraint(fields=('phase', 'block', 'case', 'arm'), name='frozen_once'),
        ),
        migrations.AddConstraint(
            model_name='presentation',
            constraint=models.UniqueConstraint(fields=('reader', 'sitting', 'position'), name='position_once'),
        ),
        migrations.AddConstraint(
            model_name='phase',
            constraint=models.UniqueConstraint(condition=models.Q(('kind', 'main')), fields=('study',), name='one_main_phase'),
        ),
        migrations.AddConstraint(
            model_name='amendment',
            constraint=models.UniqueConstraint(fields=('study', 'number'), name='amendment_once'),
        ),
        migrations.AddConstraint(
            model_name='withdrawal',
            constraint=models.UniqueConstraint(fields=('study', 'case'), name='withdrawn_once'),
        ),
    ]
