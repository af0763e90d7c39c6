"""32 scripted annotators who never pause, on one `serve` whose workers embed and suggest meanwhile.

[PLUMBLINE_TEST_SETUP=team] python -m benchmarks.labelling.annotators [--annotators N] [--seconds S]

Each asks for three images, fetches them, labels them and undoes one label in ten.
"""

import argparse
from collections import Counter

from tests.support import scratch_django  # noqa: F401  # isort: skip

from labeler.models import Job
from labeler.models.jobs import Status
from labeler.services.images import importing
from labeler.services.jobs import jobs
from labeler.services.maintenance.schema import migrate
from labeler.services.projects import projects
from tests.support import factories
from tests.support.faults import checks, crowd
from tests.support.new_files import add_files
from tests.support.processes import Serve, wait_for


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--annotators", type=int, default=32)
    parser.add_argument("--seconds", type=int, default=30)
    parser.add_argument("--images", type=int, default=4000)
    options = parser.parse_args()
    migrate()
    project = projects.create_project(slug="mill", second_opinion_share=0)
    files = (importing.NewFile(f"img_{n:05}.jpg", factories.picture(n)) for n in range(options.images))
    add_files(project, files)
    with Serve() as server:
        wait_for(lambda: not jobs.unattended_queues())
        ledger = crowd.label_everything(server.url, project, annotators=options.annotators, seconds=options.seconds)
    active = Counter(given.image for key, given in ledger.labels.items() if key not in ledger.undone)
    figures = {
        "requests": ledger.counts["requests"],
        "labels acknowledged": len(ledger.labels),
        "fewest labels of one annotator": min(Counter(given.user for given in ledger.labels.values()).values()),
        "jobs done meanwhile": Job.objects.filter(status=Status.DONE).count(),
        "errors": len(ledger.errors) + ledger.counts["unanswered"] + ledger.counts["told to try again"],
        "jobs failed": Job.objects.filter(status=Status.FAILED).count(),
        "labels lost": len(checks.lost_labels(project, ledger)),
        "labels doubled": len(checks.doubled_labels(project, ledger)),
        "images labelled twice": sum(count > 1 for count in active.values()),
    }
    for name, figure in figures.items():
        print(f"{name:<34}{figure:>8,}")


if __name__ == "__main__":
    main()
