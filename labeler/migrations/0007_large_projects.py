import django.db.models.deletion
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.migrations.state import StateApps

from labeler.db.sqlite import statistics

VACUUM_OFTEN = "ALTER TABLE labeler_image SET (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000)"
# Compressing the blocks takes longer than writing them whole.
UNCOMPRESSED = "ALTER TABLE labeler_suggestionblock ALTER packed SET STORAGE EXTERNAL, ALTER packed_neighbours SET STORAGE EXTERNAL"


def tune(apps: StateApps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """PostgreSQL counts from an index alone only on pages that are vacuumed, and labels touch pages at random."""
    if schema_editor.connection.vendor == "sqlite":
        statistics.pin(schema_editor.connection)
    else:
        schema_editor.execute(VACUUM_OFTEN)
        schema_editor.execute(UNCOMPRESSED)


class Migration(migrations.Migration):

    dependencies = [
        ('labeler', '0006_defect_maps'),
    ]

    operations = [
        migrations.CreateModel(
            name='EmbeddingClaim',
            fields=[
                ('job', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='+', serialize=False, to='labeler.job')),
                ('packed_ids', models.BinaryField()),
            ],
        ),
        migrations.CreateModel(
            name='Sketch',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('file', models.CharField(max_length=200)),
                ('count', models.PositiveIntegerField()),
            ],
        ),
        migrations.RemoveIndex(
            model_name='image',
            name='image_counts',
        ),
        migrations.AddIndex(
            model_name='image',
            index=models.Index(fields=['project', 'origin', 'split', 'image_class', 'id'], name='image_counts'),
        ),
        migrations.AddField(
            model_name='embeddingclaim',
            name='encoding',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='claims', to='labeler.encoding'),
        ),
        migrations.AddField(
            model_name='sketch',
            name='encoding',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='labeler.encoding'),
        ),
        migrations.AddField(
            model_name='sketch',
            name='project',
            field=models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='labeler.project'),
        ),
        migrations.RunPython(tune, migrations.RunPython.noop),
    ]
