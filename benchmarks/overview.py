"""The dashboard's render time, and what an audit adds to a label, on synthetic rows.

python -m benchmarks.overview
"""

from tests.support import scratch_django  # noqa: F401  # isort: skip

import numpy as np
from django.core.cache import cache
from django.test import Client

from benchmarks.support.datasets import MILL_FRAMES
from benchmarks.support.measuring import milliseconds
from labeler.models import Role
from labeler.services.audits import audits
from labeler.services.maintenance.schema import migrate
from labeler.services.projects import projects
from tests.support import auditing, factories

TARGET = 150
LABELS = 500


def main():
    migrate()
    project = projects.create_project(slug="mill")
    admin, client = factories.member(project, Role.ADMIN), Client(HTTP_HOST="localhost")
    client.force_login(admin, "django.contrib.auth.backends.ModelBackend")
    images = auditing.suggested_images(project, MILL_FRAMES, confidence=0.9999)
    factories.add_labels(project, images[:LABELS])
    for labels in range(2, LABELS + 1, 2):
        project.snapshots.create(label_count=labels, estimated_error=min(0.5, 200 / labels**2))

    def page():
        assert client.get("/p/mill/").status_code == 200

    def render(moment, before=cache.clear):
        median = np.median([before() or milliseconds(page) for _ in range(9)])
        print(f"Dashboard, {moment}: {median:.0f} ms (target {TARGET})")

    render("just after a refresh")
    render("again", before=lambda: None)
    plain = np.median([milliseconds(lambda: auditing.answer_next(project, admin)) for _ in range(30)])
    print(f"Starting the audit: {milliseconds(lambda: auditing.start(project, admin, bound=0.01)):.0f} ms")
    render("during the audit")
    times = []
    while audits.running(project):
        times.append(milliseconds(lambda: auditing.answer_next(project, admin)))
    print(f"Next and label: {np.median(times):.1f} ms for a draw, {plain:.1f} ms otherwise")
    certified = project.images.filter(origin="certified").count()
    print(f"The last of {len(times)} decisions certified {certified:,} images in {times[-1]:.0f} ms")
    render("after it")


if __name__ == "__main__":
    main()
