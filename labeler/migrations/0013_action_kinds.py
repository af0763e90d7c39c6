from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('labeler', '0012_tag_changes'),
    ]

    operations = [
        migrations.AlterField(
            model_name='action',
            name='kind',
            field=models.CharField(choices=[('label', 'Label'), ('skip', 'Skip'), ('bulk', 'Bulk'), ('unfinished_bulk', 'Unfinished Bulk'), ('review', 'Review'), ('dispute', 'Dispute'), ('ruling', 'Ruling'), ('cluster', 'Cluster'), ('junk', 'Junk'), ('tag', 'Tag'), ('untag', 'Untag'), ('tag_review', 'Tag Review'), ('boxes', 'Boxes'), ('label_file', 'Label File'), ('folders', 'Folders'), ('certify', 'Certify')], max_length=20),
        ),
    ]
