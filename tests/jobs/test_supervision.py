"""How workers are watched: by their supervisor, by each other, and by themselves."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from datetime import timedelta
from itertools import count

import psutil
import pytest
from django.db import connection
from django.db.models import F
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from labeler import outages
from labeler.models import Job
from labeler.models.jobs import Status
from labeler.processes import supervisor, worker_locks
from labeler.processes.supervisor import Child, Supervisor
from labeler.services.jobs import attempts, jobs
from labeler.services.jobs.attempts import Superseded
from mlworker import tasks, watchdog
from mlworker.watchdog import Watchdog
from station.errors import Refusal
from tests.support.faults.plant import survivors
from tests.support.label_files import rolled_back
from tests.support.processes import CHECKOUT, wait_for

IDLE_CHILD = """
import time
from labeler.processes.child_process import follow_supervisor
follow_supervisor()
print(flush=True)
time.sleep(600)
"""


class Ended(Exception):
    pass


@pytest.fixture
def running(project):
    jobs.enqueue(project=project, kind="train")
    return attempts.claim(queue="train", worker="first")


@pytest.fixture
def watcher(monkeypatch):
    """Another worker's watchdog, which raises where it would end its process."""

    def end(self, why):
        raise Ended(why)

    monkeypatch.setattr(Watchdog, "_end", end)
    return Watchdog(worker="second", queue="train")


def status(attempt):
    return Job.objects.get(pk=attempt.job.pk).status


def fall_silent():
    Job.objects.update(heartbeat=timezone.now() - 2 * attempts.JOB_SILENCE)


def test_a_frozen_child_is_replaced_and_a_quiet_one_is_not(tmp_path, settings, monkeypatch):
    (tmp_path / "idle.py").write_text(IDLE_CHILD)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr(supervisor, "PULSE_INTERVAL", 0.05)
    settings.SILENCE_SECONDS = 2
    with Supervisor() as watching:
        watching.add(frozen := Child("frozen", ["idle"]))
        watching.add(quiet := Child("quiet", ["idle"]))
        first, bystander = frozen.process, quiet.process
        first.send_signal(signal.SIGSTOP)
        wait_for(lambda: watching.restart_dead() or frozen.process is not first)
        assert (first.returncode, bystander.poll()) == (-signal.SIGKILL, None)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a frozen child ends only once it runs again")
def test_a_frozen_child_ends_with_its_supervisor():
    script = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {IDLE_CHILD!r}])"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=CHECKOUT, **pipes) as parent:
        parent.stdout.readline()
        [child] = psutil.Process(parent.pid).children()
        child.suspend()
        parent.kill()
        for orphan in (orphans := survivors([child])):
            orphan.kill()
    assert not orphans


def test_a_job_is_freed_as_soon_as_its_workers_lock_is(running):
    with worker_locks.take("first") as lock:
        worker_locks.release_dead()
        assert status(running) == Status.RUNNING
    worker_locks.release_dead()
    assert status(running) == Status.QUEUED
    assert not os.path.lexists(lock.name)


def test_after_an_outage_the_others_get_time_to_speak_up(running, watcher, monkeypatch):
    fall_silent()
    for seconds in [100, 103, 160, 163, 166]:
        monkeypatch.setattr(watchdog, "time", lambda seconds=seconds: seconds)
        watcher.beat()
    assert status(running) == Status.RUNNING
    monkeypatch.setattr(watchdog, "time", count(169, 3).__next__)
    for _ in range(3):
        watcher.beat()
    assert status(running) == Status.QUEUED


def test_a_worker_whose_clock_is_slow_keeps_its_job(running, monkeypatch):
    an_hour_ago = timezone.now() - timedelta(hours=1)
    with monkeypatch.context() as its_machine:
        its_machine.setattr(timezone, "now", lambda: an_hour_ago)
        attempts.beat(worker="first", queue="train", attempt=running)
    attempts.sweep()
    assert status(running) == Status.RUNNING
    assert "train" not in jobs.unattended_queues()


def test_cancel_frees_a_worker_whose_job_hangs(running, watcher):
    watcher.attempt = running
    for _ in range(2 * watchdog.BEATS_A_SILENCE):
        watcher.beat()
    jobs.cancel(job=running.job)
    for _ in range(watchdog.BEATS_A_SILENCE):
        watcher.beat()
    with pytest.raises(Ended, match="does not stop"):
        watcher.beat()


def test_a_worker_that_hears_nothing_ends(project, watcher, monkeypatch):
    monkeypatch.setattr(jobs, "wake", lambda queue: True)
    jobs.enqueue(project=project, kind="train")
    watcher.listening = True
    for _ in range(int(watchdog.MOST_UNHEARD_WAKES)):
        watcher.poll()
    with pytest.raises(Ended, match="does not hear"):
        watcher.poll()


def test_of_two_refreshes_claimed_at_once_one_gives_way(project, monkeypatch):
    requeued = Job.objects.create(project=project, kind="suggest")
    waiting = jobs.enqueue(project=project, kind="suggest")
    assert attempts.claim(queue="suggest", worker="first").job == requeued
    polls = iter([Job.objects.filter(pk=waiting.pk), jobs.ready("suggest")])  # The first is from before that claim.
    monkeypatch.setattr(jobs, "ready", lambda queue: next(polls))
    assert attempts.claim(queue="suggest", worker="second") is None
    assert Job.objects.get(pk=waiting.pk).status == Status.QUEUED


def test_a_worker_frozen_while_it_publishes_holds_nobody_up_for_long(transactional_db, running, settings):
    """PostgreSQL ends its transaction. On SQLite, whose workers share a machine, only its supervisor can."""
    settings.SILENCE_SECONDS = 1
    inside, thaw, errors = threading.Event(), threading.Event(), []

    def publish():
        tasks._limit_idle_transactions(connection)
        try:
            with running.publishing():
                inside.set()
                thaw.wait(60 if connection.vendor == "postgresql" else 0)
        except Exception as error:
            errors.append(outages.reason(error))
        connection.close()

    fall_silent()
    (frozen := threading.Thread(target=publish)).start()
    inside.wait()
    attempts.sweep()
    assert status(running) == Status.RUNNING
    if connection.vendor == "postgresql":
        wait_for(lambda: attempts.sweep() or status(running) == Status.QUEUED)
    thaw.set()
    frozen.join()
    assert errors == [outages.DATABASE_AWAY] * (connection.vendor == "postgresql")


EVENTS = ["claim", "publish", "finish", "fall silent", "die", "outage", "cancel", "retry"]


@given(st.lists(st.tuples(st.sampled_from(EVENTS), st.integers(0, 9)), max_size=25))
def test_whatever_happens_only_the_newest_attempt_writes_and_the_job_ends_once(project, events):
    with rolled_back():
        job, made, finished = jobs.enqueue(project=project, kind="train"), [], []
        for event, which in [*events, ("die", 0), ("retry", 0), ("claim", 0), ("finish", -1)]:
            Job.objects.update(due=F("created") - timedelta(seconds=1))
            attempt = made[which % len(made)] if made else None
            if event == "claim":
                made += filter(None, [attempts.claim(queue="train", worker="one")])
            elif event in ("publish", "finish") and attempt:
                with suppress(Superseded), attempt.publishing():
                    assert attempt is made[-1]
                    if event == "finish":
                        attempt.finish({"by": attempt.job.attempt})
                        finished.append(attempt.job.attempt)
            elif event == "outage" and attempt:
                attempt.retry_after_outage("The disk is full.")
            elif event == "fall silent":
                fall_silent()
                attempts.sweep()
            elif event == "die":
                attempts.worker_ended(worker="one", crashed=True)
            elif event == "cancel":
                jobs.cancel(job=job)
            elif event == "retry":
                with suppress(Refusal):
                    jobs.retry(job=job)
        job.refresh_from_db()
        assert (job.status, [job.result["by"]]) == (Status.DONE, finished)
