from collections.abc import Callable, Iterator
from typing import Any

import django.db.models.deletion
from django.db import migrations, models

Rows = Iterator[dict[str, Any]]

# A tagging's row was deleted when the tag was taken off, and only `tagged_by` remembered it.
COPY_HISTORY = """
    INSERT INTO labeler_tagchange (action_id, image_id, tag_id, added)
    SELECT action_id, image_id, tag_id, TRUE FROM labeler_tagging
    UNION SELECT tagged_by_id, image_id, tag_id, TRUE FROM labeler_untagging
    UNION SELECT action_id, image_id, tag_id, FALSE FROM labeler_untagging
"""


def tag_changes(tables: Callable[[str], Rows]) -> Rows:
    events = {(row["action"], row["image"], row["tag"], True) for row in tables("tagging")}
    for row in tables("untagging"):
        events |= {(row["tagged_by"], row["image"], row["tag"], True), (row["action"], row["image"], row["tag"], False)}
    for pk, event in enumerate(sorted(events), 1):
        yield dict(zip(("id", "action", "image", "tag", "added"), (pk, *event), strict=True))


ARCHIVE = {"tagchange": tag_changes, "untagging": None}


class Migration(migrations.Migration):

    dependencies = [
        ('labeler', '0011_watching_workers'),
    ]

    operations = [
        migrations.CreateModel(
            name='TagChange',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('added', models.BooleanField()),
                ('action', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='%(class)ss', to='labeler.action')),
                ('image', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='%(class)ss', related_query_name='%(class)ss', to='labeler.image')),
                ('tag', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='labeler.tag')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.RunSQL(COPY_HISTORY, migrations.RunSQL.noop),
        migrations.DeleteModel(
            name='Untagging',
        ),
    ]
