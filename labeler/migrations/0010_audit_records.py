from collections.abc import Callable, Iterable, Iterator
from typing import Any

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.migrations.state import StateApps

Rows = Iterator[dict[str, Any]]
LOOKS = ('audit', 'second_look')


def settled(audits: Iterable[dict[str, Any]], passed_on: dict[int, Any]) -> Rows:
    """At most one audit of a project runs, and a certificate that was taken back has the date on which it passed."""
    audits = list(audits)
    newest = {row['project']: row['id'] for row in audits if row['status'] == 'running' and not row['certification']}
    for row in audits:
        if row['certification'] and row['status'] in ('running', 'undone'):
            # One that runs had passed, and a draw was then undone or changed.
            status = 'withdrawn' if row['status'] == 'running' else 'undone'
            row = row | {'status': status, 'finished': passed_on[row['certification']]}
        elif row['status'] == 'running' and row['id'] != newest[row['project']]:
            row = row | {'status': 'stopped'}
        yield row


def settle(apps: StateApps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    audits, asks, draws = (apps.get_model('labeler', name).objects for name in ('Audit', 'Ask', 'Draw'))
    rows = audits.order_by('pk').values('id', 'project', 'status', 'certification', 'finished')
    for row in settled(rows, dict(audits.values_list('certification', 'certification__created'))):
        audits.filter(pk=row['id']).update(status=row['status'], finished=row['finished'])
    asks.filter(reason__in=LOOKS).exclude(image__in=draws.filter(audit__status='running').values('image')).delete()


def archived_audits(before: Callable[[str], Rows]) -> Rows:
    return settled(before('audit'), {row['id']: row['created'] for row in before('action') if row['kind'] == 'certify'})


def archived_asks(before: Callable[[str], Rows]) -> Rows:
    running = {row['id'] for row in archived_audits(before) if row['status'] == 'running'}
    drawn = {row['image'] for row in before('draw') if row['audit'] in running}
    return (row for row in before('ask') if row['reason'] not in LOOKS or row['image'] in drawn)


ARCHIVE = {'audit': archived_audits, 'ask': archived_asks}


class Migration(migrations.Migration):

    dependencies = [
        ('labeler', '0009_reserved_class_names'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.RunPython(settle, migrations.RunPython.noop),
        migrations.AddField(
            model_name='audit',
            name='continues',
            field=models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='continuations', to='labeler.audit'),
        ),
        migrations.AddField(
            model_name='audit',
            name='record',
            field=models.JSONField(blank=True, default=dict),
        ),
        migrations.AddField(
            model_name='draw',
            name='third_look',
            field=models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='labeler.label'),
        ),
        migrations.AlterField(
            model_name='audit',
            name='status',
            field=models.CharField(choices=[('running', 'Running'), ('passed', 'Passed'), ('failed', 'Failed'), ('stopped', 'Stopped'), ('undone', 'Undone'), ('withdrawn', 'Withdrawn')], default='running', max_length=10),
        ),
        migrations.AlterField(
            model_name='draw',
            name='state',
            field=models.CharField(choices=[('first_look', 'waits for a look'), ('second_look', 'waits for a second look'), ('third_look', 'waits for a third look'), ('agreed', 'agreed'), ('wrong', 'wrong'), ('skipped', 'skipped')], default='first_look', max_length=12),
        ),
        migrations.AddConstraint(
            model_name='audit',
            constraint=models.UniqueConstraint(condition=models.Q(('status', 'running')), fields=('project',), name='one_audit_runs'),
        ),
    ]
