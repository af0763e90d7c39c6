from django.db import migrations, models

RENAME_ATTRIBUTIONS = """UPDATE labeler_attribution SET "column" = 'queueitem.not_for' WHERE "column" = 'ask.not_for'"""
ARCHIVE = {"queueitem": lambda tables: tables("ask"), "ask": None}


class Migration(migrations.Migration):
    dependencies = [("labeler", "0013_action_kinds")]

    operations = [
        migrations.RenameModel("Ask", "QueueItem"),
        migrations.AlterField(
            "queueitem",
            "project",
            models.ForeignKey("labeler.project", models.CASCADE, related_name="queue_items", db_index=False),
        ),
        migrations.AlterField(
            "queueitem",
            "image",
            models.ForeignKey("labeler.image", models.CASCADE, related_name="queue_items", db_index=False),
        ),
        migrations.AlterField(
            "queueitem",
            "answer",
            models.ForeignKey("labeler.action", models.CASCADE, related_name="answered_items", null=True, blank=True),
        ),
        migrations.RunSQL(RENAME_ATTRIBUTIONS, migrations.RunSQL.noop),
    ]
