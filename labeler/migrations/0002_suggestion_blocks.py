import django.db.models.deletion
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.migrations.state import StateApps


def suggest_again(apps: StateApps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Suggestions are made from the labels, so the first refresh brings them back."""
    jobs = apps.get_model("labeler", "Job").objects.using(schema_editor.connection.alias)
    snapshots = apps.get_model("labeler", "Snapshot").objects.using(schema_editor.connection.alias)
    for project_id in snapshots.filter(current=True).values_list("project", flat=True):
        jobs.get_or_create(project_id=project_id, kind="suggest", merge_key=f"suggest:{project_id}")


class Migration(migrations.Migration):

    dependencies = [
        ('labeler', '0001_initial'),
    ]

    operations = [
        migrations.DeleteModel(
            name='Suggestion',
        ),
        migrations.CreateModel(
            name='SuggestionBlock',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('snapshot', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='blocks', to='labeler.snapshot')),
                ('start', models.PositiveBigIntegerField()),
                ('format', models.PositiveSmallIntegerField(default=1)),
                ('packed', models.BinaryField()),
                ('packed_neighbours', models.BinaryField()),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('snapshot', 'start'), name='block_once')],
            },
        ),
        migrations.RemoveIndex(
            model_name='image',
            name='image_counts',
        ),
        migrations.AddIndex(
            model_name='image',
            index=models.Index(fields=['project', 'origin', 'image_class', 'split', 'id'], name='image_counts'),
        ),
        migrations.RunPython(suggest_again, migrations.RunPython.noop),
    ]
