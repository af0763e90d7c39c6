import django.core.validators
import django.db.models.deletion
import django.utils.timezone
import labeler.models.images
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='Audit',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('created', models.DateTimeField(auto_now_add=True)),
                ('bound', models.FloatField()),
                ('size', models.PositiveIntegerField()),
                ('attempt', models.PositiveIntegerField()),
                ('suggester', models.JSONField()),
                ('last_action_id', models.BigIntegerField()),
                ('same_person', models.BooleanField(default=False)),
                ('status', models.CharField(choices=[('running', 'Running'), ('passed', 'Passed'), ('failed', 'Failed'), ('stopped', 'Stopped'), ('undone', 'Undone')], default='running', max_length=10)),
                ('finished', models.DateTimeField(blank=True, null=True)),
            ],
        ),
        migrations.CreateModel(
            name='Group',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=1100)),
                ('split', models.CharField(choices=[('train', 'Train'), ('val', 'Val'), ('test', 'Test')], max_length=5)),
                ('scores', models.BooleanField(default=True)),
                ('sequence', models.CharField(blank=True, max_length=1050)),
                ('first', models.BigIntegerField(default=0)),
                ('last', models.BigIntegerField(default=0)),
                ('size', models.PositiveIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name='Image',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('path', models.CharField(max_length=1000)),
                ('sha256', models.CharField(db_index=True, max_length=64)),
                ('width', models.PositiveIntegerField()),
                ('height', models.PositiveIntegerField()),
                ('split', models.CharField(choices=[('train', 'Train'), ('val', 'Val'), ('test', 'Test')], max_length=5)),
                ('split_given', models.BooleanField(default=False)),
                ('fingerprint', models.BigIntegerField(blank=True, null=True)),
                ('frame', models.BigIntegerField(blank=True, null=True)),
                ('seconds', models.FloatField(blank=True, null=True)),
                ('shuffle', models.IntegerField(default=labeler.models.images.random_place)),
                ('origin', models.CharField(blank=True, max_length=10)),
                ('group', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='images', to='labeler.group')),
            ],
        ),
        migrations.CreateModel(
            name='Project',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('slug', models.SlugField(unique=True)),
                ('name', models.CharField(max_length=100)),
                ('guideline', models.TextField(blank=True, help_text='Shown beside the image when labelling.', max_length=20000)),
                ('region', models.JSONField(blank=True, null=True)),
                ('backbone', models.CharField(default='facebook/dinov2-small', max_length=500)),
                ('white_level', models.PositiveIntegerField(blank=True, null=True)),
                ('white_level_fixed', models.BooleanField(default=False)),
                ('group_pattern', models.CharField(blank=True, max_length=200)),
                ('vote_space', models.CharField(choices=[('learned', 'Learned from the labels'), ('plain', 'Plain DINOv2 features')], default='learned', max_length=10)),
                ('neighbours', models.PositiveSmallIntegerField(default=5, help_text='How many labelled images vote.', validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(25)])),
                ('queue_order', models.CharField(choices=[('smart', 'Most useful first'), ('random', 'Random'), ('file', 'File order')], default='smart', max_length=10)),
                ('error_bound', models.FloatField(default=0.01, help_text='The share of wrong suggestions that you can bear: 0.01 is 1 in 100.', validators=[django.core.validators.MinValueValidator(0.0005), django.core.validators.MaxValueValidator(0.25)])),
                ('second_opinion_share', models.FloatField(default=0, help_text='The share of labelled images that a second person labels blind: 0.1 is 1 in 10.', validators=[django.core.validators.MinValueValidator(0), django.core.validators.MaxValueValidator(1)])),
                ('created', models.DateTimeField(auto_now_add=True)),
            ],
        ),
        migrations.CreateModel(
            name='Worker',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=300, unique=True)),
                ('queue', models.CharField(max_length=10)),
                ('heartbeat', models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name='Action',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('kind', models.CharField(max_length=20)),
                ('key', models.CharField(max_length=200)),
                ('created', models.DateTimeField(auto_now_add=True)),
                ('undone', models.DateTimeField(blank=True, null=True)),
                ('user', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
            ],
        ),
        migrations.CreateModel(
            name='FrozenSet',
            fields=[
                ('audit', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='frozen', serialize=False, to='labeler.audit')),
                ('format', models.PositiveSmallIntegerField(default=1)),
                ('packed', models.BinaryField()),
            ],
        ),
        migrations.AddField(
            model_name='audit',
            name='certification',
            field=models.OneToOneField(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='audit', to='labeler.action'),
        ),
        migrations.AddField(
            model_name='audit',
            name='user',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL),
        ),
        migrations.CreateModel(
            name='GivenSplit',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('before', models.CharField(choices=[('train', 'Train'), ('val', 'Val'), ('test', 'Test')], max_length=5)),
                ('action', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='%(class)ss', to='labeler.action')),
                ('image', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='%(class)ss', related_query_name='%(class)ss', to='labeler.image')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='ImageClass',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=100)),
                ('position', models.PositiveIntegerField()),
                ('former_names', models.JSONField(blank=True, default=list)),
                ('merged_into', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='labeler.imageclass')),
            ],
        ),
        migrations.AddField(
            model_name='image',
            name='image_class',
            field=models.ForeignKey(blank=True, db_index=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='labeler.imageclass'),
        ),
        migrations.AddField(
            model_name='audit',
            name='only_class',
            field=models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='labeler.imageclass'),
        ),
        migrations.CreateModel(
            name='ImportedNote',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('note', models.TextField()),
                ('action', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='%(class)ss', to='labeler.action')),
                ('image', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='%(class)ss', related_query_name='%(class)ss', to='labeler.image')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='ImportedSuggestion',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('confidence', models.FloatField(blank=True, null=True)),
                ('action', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='%(class)ss', to='labeler.action')),
                ('image', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='%(class)ss', related_query_name='%(class)ss', to='labeler.image')),
                ('image_class', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='labeler.imageclass')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Job',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('kind', models.CharField(max_length=30)),
                ('params', models.JSONField(blank=True, default=dict)),
                ('status', models.CharField(choices=[('queued', 'Queued'), ('running', 'Running'), ('done', 'Done'), ('failed', 'Failed'), ('cancelled', 'Cancelled')], default='queued', max_length=10)),
                ('merge_key', models.CharField(blank=True, max_length=60, null=True, unique=True)),
                ('due', models.DateTimeField(default=django.utils.timezone.now)),
                ('attempt', models.PositiveIntegerField(default=0)),
                ('worker', models.CharField(blank=True, max_length=300)),
                ('stalls', models.PositiveSmallIntegerField(default=0)),
                ('heartbeat', models.DateTimeField(blank=True, null=True)),
                ('progress', models.FloatField(default=0)),
                ('message', models.TextField(blank=True)),
                ('result', models.JSONField(blank=True, default=dict)),
                ('created', models.DateTimeField(auto_now_add=True)),
                ('finished', models.DateTimeField(blank=True, null=True)),
                ('after', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='labeler.job')),
                ('user', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
            ],
        ),
        migrations.CreateModel(
            name='ImportNote',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('path', models.CharField(max_length=1000)),
                ('status', models.CharField(max_length=10)),
                ('reason', models.TextField()),
                ('job', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='notes', to='labeler.job')),
            ],
        ),
        migrations.CreateModel(
            name='Label',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('origin', models.CharField(choices=[('human', 'Human'), ('imported', 'Imported'), ('accepted', 'Accepted'), ('corrected', 'Corrected'), ('bulk', 'Bulk'), ('certified', 'Certified')], max_length=10)),
                ('opinion', models.BooleanField(default=False)),
                ('reason', models.CharField(blank=True, choices=[('second_look', 'Second Look'), ('audit', 'Audit'), ('rejected', 'Rejected'), ('test', 'Test'), ('second_opinion', 'Second Opinion'), ('live', 'Live'), ('active', 'Active'), ('random', 'Random'), ('file', 'File')], max_length=20)),
                ('confidence', models.FloatField(blank=True, null=True)),
                ('author', models.CharField(blank=True, max_length=150)),
                ('action', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='%(class)ss', to='labeler.action')),
                ('image', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='%(class)ss', related_query_name='%(class)ss', to='labeler.image')),
                ('image_class', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='labeler.imageclass')),
            ],
        ),
        migrations.CreateModel(
            name='KeptLabel',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('action', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='%(class)ss', to='labeler.action')),
                ('image', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='%(class)ss', related_query_name='%(class)ss', to='labeler.image')),
                ('label', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='labeler.label')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.AddField(
            model_name='image',
            name='label',
            field=models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='labeler.label'),
        ),
        migrations.CreateModel(
            name='Draw',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('number', models.PositiveIntegerField()),
                ('state', models.CharField(choices=[('first_look', 'waits for a look'), ('second_look', 'waits for a second look'), ('agreed', 'agreed'), ('wrong', 'wrong'), ('skipped', 'skipped')], default='first_look', max_length=12)),
                ('audit', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='draws', to='labeler.audit')),
                ('image', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='draws', to='labeler.image')),
                ('image_class', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='labeler.imageclass')),
                ('first_look', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='labeler.label')),
                ('second_look', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='labeler.label')),
            ],
        ),
        migrations.CreateModel(
            name='LabelImport',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=255)),
                ('counts', models.JSONField(default=dict)),
                ('action', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='label_import', to='labeler.action')),
            ],
        ),
        migrations.CreateModel(
            name='LiveFrame',
            fields=[
                ('project', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='+', serialize=False, to='labeler.project')),
                ('content_type', models.CharField(blank=True, max_length=20)),
                ('data', models.BinaryField()),
            ],
        ),
        migrations.AddField(
            model_name='project',
            name='pass_class',
            field=models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='labeler.imageclass'),
        ),
        migrations.CreateModel(
            name='LabelUpload',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=255)),
                ('file', models.CharField(max_length=200)),
                ('created', models.DateTimeField(auto_now_add=True)),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='label_uploads', to='labeler.project')),
            ],
        ),
        migrations.AddField(
            model_name='job',
            name='project',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='jobs', to='labeler.project'),
        ),
        migrations.CreateModel(
            name='Invitation',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('digest', models.CharField(max_length=64, unique=True)),
                ('role', models.PositiveSmallIntegerField(choices=[(1, 'annotator'), (2, 'reviewer'), (3, 'admin')])),
                ('expires', models.DateTimeField()),
                ('invited_by', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('project', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='invitations', to='labeler.project')),
            ],
        ),
        migrations.AddField(
            model_name='imageclass',
            name='project',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='all_classes', to='labeler.project'),
        ),
        migrations.AddField(
            model_name='image',
            name='project',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='images', to='labeler.project'),
        ),
        migrations.AddField(
            model_name='group',
            name='project',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='groups', to='labeler.project'),
        ),
        migrations.CreateModel(
            name='Example',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('caption', models.CharField(blank=True, max_length=300)),
                ('image', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='example', to='labeler.image')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='examples', to='labeler.project')),
            ],
        ),
        migrations.CreateModel(
            name='Encoding',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('backbone', models.CharField(max_length=500)),
                ('region', models.JSONField(blank=True, null=True)),
                ('white_level', models.PositiveIntegerField(blank=True, null=True)),
                ('version', models.CharField(blank=True, max_length=200)),
                ('active', models.BooleanField(default=False)),
                ('used', models.DateTimeField(default=django.utils.timezone.now)),
                ('problem', models.TextField(blank=True)),
                ('awaits_comparison', models.BooleanField(default=False)),
                ('held_out_error', models.FloatField(blank=True, null=True)),
                ('compared_labels', models.PositiveIntegerField(default=0)),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='encodings', to='labeler.project')),
            ],
        ),
        migrations.AddField(
            model_name='audit',
            name='project',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='audits', to='labeler.project'),
        ),
        migrations.CreateModel(
            name='Attribution',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('column', models.CharField(max_length=100)),
                ('row', models.BigIntegerField()),
                ('name', models.CharField(max_length=150)),
                ('project', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='attributions', to='labeler.project')),
            ],
        ),
        migrations.CreateModel(
            name='Ask',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('reason', models.CharField(choices=[('second_look', 'Second Look'), ('audit', 'Audit'), ('rejected', 'Rejected'), ('test', 'Test'), ('second_opinion', 'Second Opinion'), ('live', 'Live'), ('active', 'Active'), ('random', 'Random'), ('file', 'File')], max_length=20)),
                ('urgency', models.PositiveSmallIntegerField()),
                ('answer', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.CASCADE, related_name='answered_asks', to='labeler.action')),
                ('not_for', models.ForeignKey(blank=True, db_index=False, null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('image', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='asks', to='labeler.image')),
                ('project', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='asks', to='labeler.project')),
            ],
        ),
        migrations.AddField(
            model_name='action',
            name='project',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='actions', to='labeler.project'),
        ),
        migrations.CreateModel(
            name='LiveRules',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('stale_seconds', models.PositiveIntegerField(default=10, help_text='After so long with no frame, the live page withdraws its verdict.', validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(86400)], verbose_name='seconds until frames count as stopped')),
                ('keep_days', models.PositiveIntegerField(default=30, validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(3650)], verbose_name='days that verdicts are kept')),
                ('random_share', models.FloatField(default=0.02, help_text='Their labels measure live accuracy. 0.02 is 1 frame in 50.', validators=[django.core.validators.MinValueValidator(0), django.core.validators.MaxValueValidator(1)], verbose_name='share drawn at random for labelling')),
                ('queue_limit', models.PositiveIntegerField(default=200, help_text='Unsure frames may fill half of it. With 0, no live frame joins the project.', validators=[django.core.validators.MaxValueValidator(100000)], verbose_name='most live frames waiting for a label')),
                ('project', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='labeler.project')),
            ],
        ),
        migrations.CreateModel(
            name='LogitRound',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('source', models.CharField(max_length=30)),
                ('created', models.DateTimeField(auto_now_add=True)),
                ('file', models.CharField(max_length=200)),
                ('label_count', models.PositiveIntegerField()),
                ('state_file', models.CharField(blank=True, max_length=200)),
                ('conditions', models.JSONField(blank=True, default=dict)),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='logit_rounds', to='labeler.project')),
            ],
        ),
        migrations.CreateModel(
            name='Map',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('file', models.CharField(max_length=200)),
                ('count', models.PositiveIntegerField()),
                ('drawn', models.DateTimeField(auto_now=True)),
                ('encoding', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='labeler.encoding')),
                ('project', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='map', to='labeler.project')),
            ],
        ),
        migrations.CreateModel(
            name='Membership',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('role', models.PositiveSmallIntegerField(choices=[(1, 'annotator'), (2, 'reviewer'), (3, 'admin')])),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='memberships', to='labeler.project')),
                ('user', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='memberships', to=settings.AUTH_USER_MODEL)),
            ],
        ),
        migrations.CreateModel(
            name='Rejection',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('action', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='%(class)ss', to='labeler.action')),
                ('image', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='%(class)ss', related_query_name='%(class)ss', to='labeler.image')),
                ('image_class', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='labeler.imageclass')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='RetrainRule',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('every', models.PositiveIntegerField()),
                ('options', models.JSONField()),
                ('last_label_id', models.BigIntegerField()),
                ('project', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='labeler.project')),
            ],
        ),
        migrations.CreateModel(
            name='Skip',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('unsure', models.BooleanField(default=False)),
                ('note', models.TextField(blank=True)),
                ('reason', models.CharField(blank=True, choices=[('second_look', 'Second Look'), ('audit', 'Audit'), ('rejected', 'Rejected'), ('test', 'Test'), ('second_opinion', 'Second Opinion'), ('live', 'Live'), ('active', 'Active'), ('random', 'Random'), ('file', 'File')], max_length=20)),
                ('action', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='%(class)ss', to='labeler.action')),
                ('image', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='%(class)ss', related_query_name='%(class)ss', to='labeler.image')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Snapshot',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('created', models.DateTimeField(auto_now_add=True)),
                ('current', models.BooleanField(default=False)),
                ('label_count', models.PositiveIntegerField(default=0)),
                ('last_label_id', models.BigIntegerField(default=0)),
                ('estimated_error', models.FloatField(blank=True, null=True)),
                ('probe_error', models.FloatField(blank=True, null=True)),
                ('specialist_share', models.FloatField(default=0)),
                ('round_images', models.PositiveIntegerField(blank=True, null=True)),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='snapshots', to='labeler.project')),
            ],
        ),
        migrations.CreateModel(
            name='Dispute',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('doubt', models.FloatField()),
                ('likeliest_class', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='labeler.imageclass')),
                ('label', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='labeler.label')),
                ('snapshot', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='disputes', to='labeler.snapshot')),
            ],
        ),
        migrations.CreateModel(
            name='SplitTally',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('stratum', models.CharField(blank=True, max_length=1010)),
                ('dealt', models.JSONField()),
                ('project', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='labeler.project')),
            ],
        ),
        migrations.CreateModel(
            name='Suggestion',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('confidence', models.FloatField()),
                ('votes', models.PositiveSmallIntegerField()),
                ('cosine', models.FloatField()),
                ('packed_neighbours', models.BinaryField()),
                ('image', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='suggestions', to='labeler.image')),
                ('image_class', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='labeler.imageclass')),
                ('snapshot', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='suggestions', to='labeler.snapshot')),
            ],
        ),
        migrations.CreateModel(
            name='Tag',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=100)),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='tags', to='labeler.project')),
            ],
        ),
        migrations.CreateModel(
            name='Tagging',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('action', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='taggings', to='labeler.action')),
                ('image', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to='labeler.image')),
                ('tag', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to='labeler.tag')),
            ],
        ),
        migrations.AddField(
            model_name='tag',
            name='images',
            field=models.ManyToManyField(related_name='tags', through='labeler.Tagging', to='labeler.image'),
        ),
        migrations.CreateModel(
            name='Token',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('digest', models.CharField(max_length=64, unique=True)),
                ('name', models.CharField(max_length=100)),
                ('created', models.DateTimeField(auto_now_add=True)),
                ('user', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='tokens', to=settings.AUTH_USER_MODEL)),
            ],
        ),
        migrations.CreateModel(
            name='TrainedModel',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('number', models.PositiveIntegerField()),
                ('created', models.DateTimeField(auto_now_add=True)),
                ('settings', models.JSONField()),
                ('class_ids', models.JSONField()),
                ('class_names', models.JSONField()),
                ('region', models.JSONField(blank=True, null=True)),
                ('white_level', models.PositiveIntegerField(blank=True, null=True)),
                ('width', models.PositiveIntegerField()),
                ('height', models.PositiveIntegerField()),
                ('folder', models.CharField(max_length=200)),
                ('format_version', models.PositiveSmallIntegerField()),
                ('label_count', models.PositiveIntegerField()),
                ('suggestion_count', models.PositiveIntegerField(default=0)),
                ('unlabelled_count', models.PositiveIntegerField(default=0)),
                ('history', models.JSONField(default=list)),
                ('best_epoch', models.PositiveIntegerField()),
                ('seconds', models.FloatField()),
                ('scores', models.JSONField(default=dict)),
                ('job', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='trained_models', to='labeler.job')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='trained_models', to='labeler.project')),
                ('twin', models.OneToOneField(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='twin_of', to='labeler.trainedmodel')),
                ('user', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
            ],
        ),
        migrations.CreateModel(
            name='Release',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('created', models.DateTimeField(auto_now_add=True)),
                ('rolled_back', models.DateTimeField(blank=True, null=True)),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='releases', to='labeler.project')),
                ('user', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('model', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='releases', to='labeler.trainedmodel')),
            ],
        ),
        migrations.CreateModel(
            name='OperatingPoint',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('bearable', models.FloatField()),
                ('threshold', models.FloatField()),
                ('bad_images', models.PositiveIntegerField()),
                ('pass_class', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='labeler.imageclass')),
                ('model', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='operating_point', to='labeler.trainedmodel')),
            ],
        ),
        migrations.CreateModel(
            name='Evaluation',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('created', models.DateTimeField(auto_now_add=True)),
                ('source', models.CharField(blank=True, max_length=255)),
                ('file', models.CharField(max_length=200)),
                ('left_out', models.JSONField(default=dict)),
                ('flattered', models.PositiveIntegerField(default=0)),
                ('milliseconds', models.JSONField(default=dict)),
                ('model', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='evaluations', to='labeler.trainedmodel')),
            ],
        ),
        migrations.CreateModel(
            name='Untagging',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('action', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='untaggings', to='labeler.action')),
                ('image', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='labeler.image')),
                ('tag', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='labeler.tag')),
                ('tagged_by', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='labeler.action')),
            ],
        ),
        migrations.CreateModel(
            name='Upload',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.SlugField(db_index=False, max_length=64)),
                ('path', models.CharField(max_length=1000)),
                ('sha256', models.CharField(max_length=64)),
                ('size', models.BigIntegerField()),
                ('created', models.DateTimeField(auto_now_add=True, db_index=True)),
                ('project', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='labeler.project')),
            ],
        ),
        migrations.CreateModel(
            name='VectorChunk',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('file', models.CharField(max_length=200)),
                ('format', models.PositiveSmallIntegerField()),
                ('count', models.PositiveIntegerField()),
                ('packed_ids', models.BinaryField()),
                ('encoding', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='chunks', to='labeler.encoding')),
            ],
        ),
        migrations.CreateModel(
            name='Verdict',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('trial', models.BooleanField()),
                ('created', models.DateTimeField(default=django.utils.timezone.now)),
                ('name', models.CharField(max_length=1000)),
                ('confidence', models.FloatField(blank=True, null=True)),
                ('sure', models.BooleanField(default=False)),
                ('passed', models.BooleanField(default=False)),
                ('problem', models.TextField(blank=True)),
                ('drawn', models.BooleanField(default=False)),
                ('image', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='labeler.image')),
                ('image_class', models.ForeignKey(blank=True, db_index=False, null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='labeler.imageclass')),
                ('model', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='labeler.trainedmodel')),
                ('project', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='verdicts', to='labeler.project')),
            ],
        ),
        migrations.CreateModel(
            name='Watch',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('folder', models.CharField(max_length=1000)),
                ('purpose', models.CharField(choices=[('import', 'Import every frame'), ('predict', 'Predict, and keep only the frames worth labelling')], default='import', max_length=10)),
                ('state', models.CharField(blank=True, max_length=40)),
                ('fault', models.TextField(blank=True)),
                ('taken', models.PositiveBigIntegerField(default=0)),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='watches', to='labeler.project')),
            ],
        ),
        migrations.CreateModel(
            name='WatchedFile',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('path', models.CharField(max_length=1000)),
                ('stamp', models.CharField(max_length=50)),
                ('fault', models.TextField(blank=True)),
                ('watch', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='files', to='labeler.watch')),
            ],
        ),
        migrations.CreateModel(
            name='Lease',
            fields=[
                ('image', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='lease', serialize=False, to='labeler.image')),
                ('reason', models.CharField(choices=[('second_look', 'Second Look'), ('audit', 'Audit'), ('rejected', 'Rejected'), ('test', 'Test'), ('second_opinion', 'Second Opinion'), ('live', 'Live'), ('active', 'Active'), ('random', 'Random'), ('file', 'File')], max_length=20)),
                ('expires', models.DateTimeField()),
                ('place', models.BigIntegerField(default=0)),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='leases', to='labeler.project')),
                ('user', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to=settings.AUTH_USER_MODEL)),
            ],
        ),
        migrations.AddIndex(
            model_name='label',
            index=models.Index(condition=models.Q(('opinion', True)), fields=['image'], name='second_opinions'),
        ),
        migrations.AddConstraint(
            model_name='draw',
            constraint=models.UniqueConstraint(fields=('audit', 'number'), name='drawn_once'),
        ),
        migrations.AddField(
            model_name='liveframe',
            name='verdict',
            field=models.OneToOneField(on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='labeler.verdict'),
        ),
        migrations.AddIndex(
            model_name='job',
            index=models.Index(fields=['status', 'kind', 'due'], name='job_order'),
        ),
        migrations.AddConstraint(
            model_name='imageclass',
            constraint=models.UniqueConstraint(condition=models.Q(('merged_into', None)), fields=('project', 'name'), name='class_name_once'),
        ),
        migrations.AddIndex(
            model_name='image',
            index=models.Index(fields=['project', 'origin', 'image_class'], name='image_counts'),
        ),
        migrations.AddIndex(
            model_name='image',
            index=models.Index(fields=['project', 'origin', 'shuffle'], name='image_random_order'),
        ),
        migrations.AddIndex(
            model_name='image',
            index=models.Index(fields=['project', 'origin', 'id'], name='image_file_order'),
        ),
        migrations.AddIndex(
            model_name='image',
            index=models.Index(fields=['project', 'fingerprint'], name='image_duplicates'),
        ),
        migrations.AddConstraint(
            model_name='image',
            constraint=models.UniqueConstraint(fields=('project', 'path', 'sha256'), name='image_once'),
        ),
        migrations.AddIndex(
            model_name='group',
            index=models.Index(fields=['project', 'sequence'], name='group_sequence'),
        ),
        migrations.AddConstraint(
            model_name='group',
            constraint=models.UniqueConstraint(fields=('project', 'name'), name='group_name_once'),
        ),
        migrations.AddConstraint(
            model_name='encoding',
            constraint=models.UniqueConstraint(condition=models.Q(('active', True)), fields=('project',), name='one_active_encoding'),
        ),
        migrations.AddConstraint(
            model_name='attribution',
            constraint=models.UniqueConstraint(fields=('project', 'column', 'row'), name='attributed_once'),
        ),
        migrations.AddIndex(
            model_name='ask',
            index=models.Index(fields=['project', 'answer', 'urgency', 'id'], name='ask_order'),
        ),
        migrations.AddConstraint(
            model_name='ask',
            constraint=models.UniqueConstraint(fields=('image', 'reason'), name='asked_once'),
        ),
        migrations.AddConstraint(
            model_name='action',
            constraint=models.UniqueConstraint(fields=('key', 'project', 'user'), name='action_once'),
        ),
        migrations.AddConstraint(
            model_name='membership',
            constraint=models.UniqueConstraint(fields=('user', 'project'), name='one_role_a_project'),
        ),
        migrations.AddConstraint(
            model_name='snapshot',
            constraint=models.UniqueConstraint(condition=models.Q(('current', True)), fields=('project',), name='one_current_snapshot'),
        ),
        migrations.AddConstraint(
            model_name='splittally',
            constraint=models.UniqueConstraint(fields=('project', 'stratum'), name='one_tally'),
        ),
        migrations.AddIndex(
            model_name='suggestion',
            index=models.Index(fields=['snapshot', 'image_class', 'confidence'], name='suggestion_review_order'),
        ),
        migrations.AddConstraint(
            model_name='suggestion',
            constraint=models.UniqueConstraint(fields=('snapshot', 'image'), name='one_suggestion_an_image'),
        ),
        migrations.AddConstraint(
            model_name='tagging',
            constraint=models.UniqueConstraint(fields=('tag', 'image'), name='tagged_once'),
        ),
        migrations.AddConstraint(
            model_name='tag',
            constraint=models.UniqueConstraint(fields=('project', 'name'), name='tag_name_once'),
        ),
        migrations.AddConstraint(
            model_name='trainedmodel',
            constraint=models.UniqueConstraint(fields=('project', 'number'), name='model_number_once'),
        ),
        migrations.AddConstraint(
            model_name='upload',
            constraint=models.UniqueConstraint(fields=('project', 'key', 'path', 'sha256'), name='uploaded_once'),
        ),
        migrations.AddIndex(
            model_name='verdict',
            index=models.Index(fields=['project', 'created'], name='verdict_order'),
        ),
        migrations.AddIndex(
            model_name='verdict',
            index=models.Index(condition=models.Q(('drawn', True)), fields=['project', 'model'], name='drawn_verdicts'),
        ),
        migrations.AddConstraint(
            model_name='watch',
            constraint=models.UniqueConstraint(fields=('project', 'folder'), name='watched_once'),
        ),
        migrations.AddConstraint(
            model_name='watchedfile',
            constraint=models.UniqueConstraint(fields=('watch', 'path'), name='watched_file_once'),
        ),
    ]
