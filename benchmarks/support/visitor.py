"""A person on the project `mill` of a running server, without a browser, and the addresses to visit."""

import time
from uuid import uuid4

import requests
from django.urls import reverse

from labeler.services.accounts import tokens
from labeler.views.navigation import SECTIONS
from tests.support import factories

TABS = [tab.route for tabs in SECTIONS.values() for tab in tabs]
# What the pages fetch from the API.
SCREEN_DATA = """
    . overview/ queue/ team/ questions/ disputes/ clips/ clips/?unfinished=1 clips/7/ images/7/around/ audits/offer/
    review/ review/?suggested=aligned review/?order=most_confident&least_confidence=0.9 review/?group=clip000007
    gallery/ gallery/?image_class=aligned gallery/?image_class=aligned&split=train gallery/?split=test
    gallery/?origin=human gallery/?origin=unlabelled gallery/?origin=suggested gallery/?order=recent
    gallery/?order=least_confident gallery/?most_confidence=0.9 gallery/?tag=steam gallery/?person=annotator3
    gallery/?group=clip000007 gallery/?path=clip00001 gallery/?path=frame gallery/?like=7 map/
"""


def page_addresses(image_id, *, has_model=True):
    """Every tab, the first model's page and an image's page."""
    model = [reverse("model", args=["mill", 1])] if has_model else []
    return [*(reverse(route, args=["mill"]) for route in TABS), *model, reverse("image", args=["mill", image_id])]


class Visitor:
    def __init__(self, server, user):
        self.url, self.session = server.url, requests.Session()
        self.session.trust_env = False
        self.session.cookies["sessionid"] = factories.client_for(user).cookies["sessionid"].value
        self.session.headers["Authorization"] = f"Token {tokens.create(user=user, name='Benchmark')[1]}"

    def call(self, address, body=None):
        """The reply, and its milliseconds."""
        address = address if address.startswith("/") else f"/api/projects/mill/{address}"
        started = time.perf_counter()
        reply = self.session.request("POST" if body else "GET", self.url + address, json=body, timeout=300)
        assert reply.ok, (address, reply.status_code, reply.text[:300])
        return reply, 1000 * (time.perf_counter() - started)

    def label_next(self, truth):
        """The milliseconds to fetch the next image, and a list with those to save its label: empty if none is left."""
        reply, fetching = self.call("next/", {"count": 1})
        offered = [image["id"] for image in reply.json()["results"]]
        labels = ({"image": pk, "class_id": truth[pk], "key": uuid4().hex} for pk in offered)
        return fetching, [self.call("labels/", label)[1] for label in labels]
