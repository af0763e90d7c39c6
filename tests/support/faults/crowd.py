"""Scripted annotators, who send each decision until it is acknowledged, and write down what they were told."""

import json
import random
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException
from typing import NamedTuple
from urllib.parse import urlsplit

from labeler.models import Role
from labeler.services.accounts import tokens
from tests.support import factories

PATIENCE = 30  # Seconds, as the label page's outbox has.


class Given(NamedTuple):
    user: int
    image: int
    label: str
    action: int


@dataclass
class Ledger:
    """What the server acknowledged, by key, and every answer that it should never give."""

    labels: dict = field(default_factory=dict)
    undone: set = field(default_factory=set)
    errors: list = field(default_factory=list)
    counts: Counter = field(default_factory=Counter)
    lock: threading.Lock = field(default_factory=threading.Lock)

    def count(self, what):
        with self.lock:
            self.counts[what] += 1


class Away(Exception):
    """No answer, or one that says to try again."""


class Client:
    def __init__(self, url, user, ledger):
        self.address, self.user, self.ledger = urlsplit(url).netloc, user, ledger
        self.authorization = f"Token {tokens.create(user=user, name='Faults')[1]}"

    def send(self, path, body=None, content_type="application/json"):
        connection = HTTPConnection(self.address, timeout=PATIENCE)
        headers = {"Authorization": self.authorization, "Content-Type": content_type}
        data = json.dumps(body).encode() if isinstance(body, dict) else body
        connection.request("GET" if body is None else "POST", path, data, headers)
        return connection

    def ask(self, path, body=None, *, may_refuse=False, **options):
        """The reply, or None if it was refused."""
        self.ledger.count("requests")
        try:
            connection = self.send(path, body, **options)
            try:
                response = connection.getresponse()
                data = response.read()
            finally:
                connection.close()
        except (OSError, HTTPException) as error:
            self.ledger.count("unanswered")
            raise Away from error
        if response.status == 503:
            self.ledger.count("told to try again")
            raise Away
        if response.status >= 400:
            if not (may_refuse and response.status == 400):
                self.ledger.errors.append(f"{path} answered {response.status}: {data[:200]}")
            return None
        return json.loads(data) if response.getheader("Content-Type") == "application/json" else data

    def insist(self, path, body=None, **options):
        while True:
            try:
                return self.ask(path, body, **options)
            except Away:
                time.sleep(0.5)


class Annotator(threading.Thread):
    """Labels what the queue offers. With `relabel`, it goes over its own images again while the queue is empty."""

    def __init__(self, client, project, stop, *, seed, pause=0.0, relabel=False, flaky=0.0):
        """`flaky` is the share of labels whose first answer is lost, and also the share that is sent again late."""
        super().__init__(daemon=True)
        self.client, self.ledger, self.stop, self.api = client, client.ledger, stop, f"/api/projects/{project.slug}/"
        self.classes = [image_class.name for image_class in project.classes]
        self.random, self.pause, self.relabel, self.flaky = random.Random(seed), pause, relabel, flaky
        self.seen, self.sent = [], []
        self.hurry, self.finished = threading.Event(), False

    def run(self):
        while not self.stop.is_set():
            offered = (self.client.insist(f"{self.api}next/", {"count": 3, "resume": True}) or {}).get("results")
            if not offered and not self.relabel:
                break
            self.seen += offered or []
            for image in offered or self.random.sample(self.seen, min(len(self.seen), 10)):
                self.client.insist(image["url"])
                self.label(image)
                self.hurry.wait(self.random.uniform(0, 2 * self.pause))
                if self.stop.is_set():
                    break
            if not self.seen:
                self.stop.wait(self.pause)
        self.finished = True

    def label(self, image):
        key = f"{self.client.user.pk}-{len(self.sent)}"
        body = {"image": image["id"], "label": self.random.choice(self.classes), "key": key}
        self.sent.append(body)
        if self.random.random() < self.flaky:
            self.send_and_hang_up(body)
        if reply := self.decide("labels/", body):
            self.ledger.labels[key] = Given(self.client.user.pk, body["image"], body["label"], reply["action"])
            if self.random.random() < 0.1 and self.decide("undo/", {"key": key}):
                self.ledger.undone.add(key)
        if self.random.random() < self.flaky:
            self.send_late(self.random.choice(self.sent))

    def decide(self, path, body):
        """As a script does, or in a batch as a page does."""
        if self.random.random() < 0.5:
            return self.client.insist(self.api + path, body)
        batch = self.client.insist(f"{self.api}decisions/", {"decisions": [{"path": path, "body": body}]})
        if batch and (outcome := batch["results"][0])["status"] >= 400:
            return self.ledger.errors.append(f"{path} in a batch answered {outcome}")
        return batch and outcome["reply"]

    def send_and_hang_up(self, body):
        try:
            self.client.send(f"{self.api}labels/", body).close()
            self.ledger.count("answers lost")
        except OSError:
            pass

    def send_late(self, body):
        """This would store a lost label anew, and so hide the loss, but under another action."""
        reply, first = self.decide("labels/", body), self.ledger.labels.get(body["key"])
        self.ledger.count("labels sent again late")
        if reply and first and reply["action"] != first.action:
            self.ledger.errors.append(f"{body['key']} was action {first.action}, and then {reply['action']}")


def label_everything(url, project, *, annotators, seconds=None):
    """They start together and never pause, until the queue is empty or the time is up."""
    ledger, stop = Ledger(), threading.Event()
    people = [factories.member(project, Role.ANNOTATOR, f"annotator{number}") for number in range(annotators)]
    crowd = [Annotator(Client(url, user, ledger), project, stop, seed=user.username) for user in people]
    for annotator in crowd:
        annotator.start()
    if seconds:
        stop.wait(seconds)
        stop.set()
    for annotator in crowd:
        annotator.join()
    assert all(annotator.finished for annotator in crowd)
    return ledger
