"""An audit's record says what happened, and never changes once the audit has ended."""

import json
import re
import zipfile
from io import BytesIO

import pytest
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from labeler.models import Audit, Label
from labeler.services.audits import audit_draws, audits, certificates
from labeler.services.exports.archives.table import MANIFEST
from labeler.services.projects import class_changes, classes, projects
from tests.exports.test_archive import restore
from tests.support.auditing import answer_next, finish, start, suggested_images
from tests.support.factories import client_for
from tests.support.label_files import export

Status = Audit.Status


@pytest.fixture
def passed(project, annotator, reviewer):
    """With one error, between the two classes."""
    suggested_images(project)
    classes.add(project=project, names=["bent"])
    audit = start(project, reviewer)
    error = audit.draws.get(number=15).image
    finish(audit, annotator, reviewer, wrong=lambda image: image == error)
    assert (audit.status, certificates.record(audit).wrong) == (Status.PASSED, 1)
    return audit


def as_stated(audit, reviewer):
    """On the page and in the API, without what is in force today."""
    client, address = client_for(reviewer), f"/api/projects/{audit.project.slug}/audits/{audit.pk}/"
    page = client.get(f"/p/{audit.project.slug}/audits/{audit.pk}/").text
    details = client.get(address).json()
    del details["status"], details["certified"]
    tables = re.findall(r"<table.*?</table>", page, re.DOTALL)
    heading = re.search(r"· (.*?)</h1>", page)[1]
    return heading, tables, details, client.get(address + "draws/").json(), client.get(address + "set/").json()


def rename(project):
    class_changes.rename(project=project, class_id=project.classes[0].pk, name="straight")


def merge(project):
    class_changes.merge(project=project, class_id=project.classes[0].pk, into_id=project.classes[1].pk)


def rename_project(project):
    projects.change_settings(project=project, name="Another mill")


@pytest.mark.parametrize("is_written", [True, False], ids=["today", "stored by 0.1.0"])
@pytest.mark.parametrize("change", [rename, merge, rename_project])
def test_a_certificate_does_not_change(project, passed, reviewer, change, is_written):
    if not is_written:
        project.audits.update(record={})
    before = as_stated(passed, reviewer)
    assert len(before[1]) == 2
    audits.undo(audit=passed)
    assert as_stated(passed, reviewer) == before
    change(project)
    assert as_stated(passed, reviewer) == before
    audits.redo(audit=passed)
    assert (passed.status, as_stated(passed, reviewer)) == (Status.PASSED, before)


def test_the_class_that_was_audited_keeps_its_name(project, reviewer):
    suggested_images(project)
    finish(start(project, reviewer, only_class=project.classes[0]), reviewer)
    rename(project)
    client = client_for(reviewer)
    assert client.get("/api/projects/mill/audits/").json()["results"][0]["only_class"] == "aligned"
    assert ">aligned</span>" in client.get("/p/mill/audits/").text.partition("<table")[2]


def test_a_failed_audit_counts_every_decision(project, annotator, reviewer):
    suggested_images(project)
    audit = start(project, reviewer)
    early = {draw.image for draw in audit.draws.filter(number__lte=8)}
    for number in range(1, 23):  # One person runs ahead of the second annotations.
        answer_next(project, annotator, agree=number > 8)
    finish(audit, reviewer, wrong=lambda image: image in early)
    assert (audit.status, audit_draws.progress(audit).result.draws < 8) == (Status.FAILED, True)
    assert f"in {Label.objects.count()} blind decisions" in client_for(reviewer).get(f"/p/mill/audits/{audit.pk}/").text


def test_the_certificate_states_its_bound_for_people_who_miss_errors(project, passed, reviewer):
    address = f"/p/mill/audits/{passed.pk}/"
    assert "misses 10% of the errors, the true bound is 11.2%" in client_for(reviewer).get(address).text
    project.audits.update(record={})  # As 0.1.0 stored it, which had no third annotation.
    assert "misses 10% of the errors, the true bound is 12.3%" in client_for(reviewer).get(address).text


@pytest.mark.parametrize("status", [Status.UNDONE, Status.WITHDRAWN, Status.STOPPED, Status.FAILED])
def test_only_a_certificate_that_can_come_back_offers_to(project, passed, reviewer, status):
    audits.undo(audit=passed)
    project.audits.update(status=status)  # Under 0.1.0, an audit that had passed could run again and end otherwise.
    page = client_for(reviewer).get(f"/p/mill/audits/{passed.pk}/").text
    assert ('id="redo"' in page) == (status in (Status.UNDONE, Status.WITHDRAWN))


def test_the_record_travels_in_an_archive(project, passed, reviewer):
    rename(project)
    copy, job = restore(export(project, "archive"))
    assert job.status == "done", job.message
    copied = copy.audits.get()
    assert copied.record | {"class_ids": None} == passed.record | {"class_ids": None}
    assert [row[1:] for row in certificates.frozen_set(copied)] == [row[1:] for row in certificates.frozen_set(passed)]


@pytest.fixture
def two(project, reviewer):
    """A certificate, and a later audit that runs."""
    suggested_images(project)
    first = start(project, reviewer, only_class=project.classes[0])
    finish(first, reviewer)
    audits.undo(audit=first)
    return first, start(project, reviewer, only_class=project.classes[1])


def test_an_archive_with_two_running_audits_opens(project, two):
    changed = BytesIO()
    with zipfile.ZipFile(BytesIO(export(project, "archive"))) as old, zipfile.ZipFile(changed, "w") as new:
        for name in old.namelist():
            data = old.read(name)
            if name == MANIFEST:
                data = json.dumps(json.loads(data) | {"migration": 9})
            new.writestr(name, data.replace(b'"undone"', b'"running"') if name == "tables/audit.jsonl" else data)
    copy, job = restore(changed.getvalue())
    assert job.status == "done", job.message
    assert [audit.status for audit in copy.audits.order_by("pk")] == [Status.WITHDRAWN, Status.RUNNING]


def test_the_upgrade_leaves_one_audit_running(transactional_db, project, two, reviewer):
    first, second = two
    executor = MigrationExecutor(connection)
    graph = executor.loader.graph
    [ours] = [key for key in graph.nodes if key[1].endswith("_audit_records")]
    old = executor.migrate([parent.key for parent in graph.node_map[ours].parents if parent.key[0] == "labeler"]).apps
    try:
        old.get_model("labeler", "Audit").objects.update(status="running", finished=None)
        old.get_model("labeler", "Draw").objects.filter(audit=first.pk, number=1).update(state="first_look")
    finally:
        MigrationExecutor(connection).migrate(graph.leaf_nodes())
    first.refresh_from_db()
    assert (first.status, first.finished) == (Status.WITHDRAWN, first.certification.created)
    assert audits.running(project) == second
    finish(second, reviewer)
    audits.redo(audit=first)
    assert first.continuations.get().status == Status.PASSED
