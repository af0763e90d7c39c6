"""A full disk and a database that is away, met by jobs, pages and commands. The errors are the drivers' own."""

import errno
from functools import partial
from pathlib import Path

import pytest
import requests
from django.db import OperationalError, connections
from django.db.backends.sqlite3.base import DatabaseWrapper
from django.urls import reverse
from django.utils import timezone

from labeler import outages, storage
from labeler.db import sql
from labeler.models import Job, Label
from labeler.models.jobs import Status
from labeler.processes.supervisor import Supervisor
from labeler.services.images import image_imports
from labeler.services.jobs import attempts, jobs
from labeler.services.labelling import labels
from mlworker import tasks
from mlworker.handlers import demo
from tests.support import factories, imports, servers, setups
from tests.support.processes import WebServer, command, wait_for


def error_of(action, *arguments):
    with pytest.raises(Exception) as raised:  # noqa: PT011
        action(*arguments)
    return raised.value


def fill_the_disk(*arguments, **options):
    raise OSError(errno.ENOSPC, "No space left on device")


def lose_the_database(*arguments, **options):
    raise OperationalError("server closed the connection unexpectedly")


def test_sqlites_own_errors_are_told_apart(tmp_path, django_db_blocker):
    def connect():
        wanted = {"NAME": tmp_path / "db", "OPTIONS": {"timeout": 0}}
        return DatabaseWrapper(connections.settings["default"] | wanted).cursor()

    with django_db_blocker.unblock():
        (cursor := connect()).execute("CREATE TABLE t (data)")
        cursor.execute("PRAGMA max_page_count=3")
        assert outages.reason(error_of(cursor.execute, "INSERT INTO t VALUES (zeroblob(99999))")) == outages.DISK_FULL
        cursor.execute("BEGIN IMMEDIATE")
        assert outages.reason(error_of(connect().execute, "BEGIN IMMEDIATE")) == outages.DATABASE_BUSY


def test_a_mistake_in_the_program_is_no_outage(db):
    assert not outages.reason(error_of(Path("/no/such/file").read_bytes))
    assert not outages.reason(error_of(sql.run, "SELECT * FROM no_such_table"))


def test_an_import_goes_on_by_itself_once_there_is_room(project, tmp_path, monkeypatch):
    job = image_imports.start(project=project, location=str(imports.write(tmp_path, ["a.png", "b.png"])))
    with monkeypatch.context() as full:
        full.setattr(storage, "save_missing", fill_the_disk)
        factories.run_jobs("files")
    job.refresh_from_db()
    assert (job.status, job.message) == (Status.QUEUED, "The disk is full. It will be tried again.")
    assert job.due > timezone.now()
    factories.run_jobs("files")
    job.refresh_from_db()
    assert (job.status, job.result["added"], job.result["known"]) == (Status.DONE, 2, 0)


def test_a_disk_that_stays_full_fails_the_job_with_a_retry_button(project, admin, monkeypatch):
    job = jobs.enqueue(project=project, kind="demo")
    monkeypatch.setattr(demo, "run", fill_the_disk)
    for _ in range(attempts.MOST_STALLS):
        factories.run_jobs("files")
    page = factories.client_for(admin).get("/p/mill/").text
    assert "The disk is full. It was tried 3 times" in page
    assert f'action="/p/mill/jobs/{job.pk}/retry/"' in page


def test_finished_work_waits_for_the_database_and_is_not_done_again(transactional_db, project, monkeypatch):
    job, finish, runs = jobs.enqueue(project=project, kind="demo"), attempts.Attempt.finish, []
    answers = iter([lose_the_database, lose_the_database, finish])
    monkeypatch.setattr(demo, "run", lambda attempt: runs.append(attempt) or {"frames": 1})
    monkeypatch.setattr(attempts.Attempt, "finish", lambda *arguments: next(answers)(*arguments))
    monkeypatch.setattr(tasks, "OUTAGE_PAUSE", 0)
    factories.run_jobs("files")
    job.refresh_from_db()
    assert (job.status, job.result, len(runs)) == (Status.DONE, {"frames": 1}, 1)


def test_a_batch_of_labels_is_to_be_sent_again_and_not_refused(project, annotator, monkeypatch):
    [image], client = factories.add_images(project, 1), factories.client_for(annotator)
    batch = {"decisions": [{"path": "labels/", "body": {"image": image.pk, "label": "aligned", "key": "one"}}]}
    with monkeypatch.context() as full:
        full.setattr(labels, "record", fill_the_disk)
        reply = client.post("/api/projects/mill/decisions/", batch)
    assert (reply.status_code, reply.json(), reply["Retry-After"]) == (503, {"detail": "The disk is full."}, "1")
    assert client.post("/api/projects/mill/decisions/", batch).json()["results"][0]["status"] == 201
    assert Label.objects.count() == 1


def test_any_list_of_jobs_says_when_none_can_run(project, admin, tmp_path):
    image_imports.start(project=project, location=str(tmp_path))
    client, address = factories.client_for(admin), reverse("import-images", args=["mill"])
    assert "No worker is running." in client.get(address).text
    attempts.beat(worker="one", queue="files", attempt=None, cut_off=True)
    assert "cannot reach the message broker" in client.get(address).text
    attempts.beat(worker="one", queue="files", attempt=None)
    assert "worker" not in client.get(address).text.split('class="job-text"')[1].split("</div>")[0]


def test_pages_and_commands_say_that_postgresql_is_away_and_recover(team_servers, tmp_path, monkeypatch):
    with servers.PostgreSQL(synced=False) as database:
        for name, value in setups.new_installation(tmp_path, on=[database]).items():
            monkeypatch.setenv(name, value)
        command("migrate", "sessions", "--skip-checks")
        with WebServer() as web:
            login = partial(requests.get, f"{web.url}/login/", cookies={"sessionid": "made-up-session"}, timeout=60)
            assert login().status_code == 200
            database.kill()
            assert login().status_code == 503
            assert f"<h1>{outages.DATABASE_AWAY}</h1>" in login().text
            assert login(headers={"HX-Request": "true"}).text == outages.DATABASE_AWAY
            refused = command("create_project", "mill", "--classes", "a,b", check=False)
            assert refused.stderr.startswith(f"CommandError: {outages.DATABASE_AWAY}")
            database.start()
            assert {login().status_code for _ in range(20)} == {200}


def test_a_job_waits_for_redis_and_the_page_says_so(team_servers, transactional_db, project, admin, monkeypatch):
    client = factories.client_for(admin)
    with servers.Redis() as broker, Supervisor() as supervisor:
        for name, value in (broker.new_share() | {"PLUMBLINE_SILENCE_SECONDS": "10"}).items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "labeler.settings")
        supervisor.add_worker("files")
        wait_for(jobs.live_workers().exists)
        broker.kill()
        job = Job.objects.create(project=project, kind="watch")
        wait_for(lambda: "The workers cannot reach the message broker." in client.get("/p/mill/").text)
        broker.start()
        wait_for(lambda: supervisor.restart_dead() or Job.objects.filter(pk=job.pk, status=Status.DONE).exists())
        wait_for(lambda: "cannot reach" not in client.get("/p/mill/").text)
