"""One project's life, from its import to its deletion, on a real `serve`. It writes its rows as JSON.

python -m benchmarks.tour.steps COUNT WIDTH HEIGHT OUTPUT
"""

import json
import os
import shutil
import sys
import time
from functools import partial
from pathlib import Path
from uuid import uuid4

from benchmarks.support import harness, workbench  # isort: skip

import numpy as np
from django.conf import settings

from benchmarks import line
from benchmarks.labelling import keystrokes
from benchmarks.support import published
from benchmarks.support.features import cached_features
from benchmarks.support.measuring import milliseconds_each, wait_for_job
from benchmarks.support.visitor import SCREEN_DATA, Visitor, page_addresses
from benchmarks.tour import measures
from benchmarks.tour.frames import SCENES, frames
from benchmarks.tour.stopwatch import Stopwatch
from labeler.models import Job, Project, Role
from labeler.services.audits import audits
from labeler.services.embedding import encodings, vectors
from labeler.services.jobs import jobs
from labeler.services.line import predictions
from labeler.services.maintenance.schema import migrate
from labeler.services.suggestions import suggestions
from tests.support.factories import member
from tests.support.processes import Serve, wait_for

EMBEDDED = 496  # Where one of the embed job's batches ends.
LOOSE_BOUND = 0.25  # So that no round of the specialist starts by itself.
SAMPLE = 30


class Tour:
    def __init__(self, dataset, server, visits):
        self.dataset, self.server, self.visits = dataset, server, visits
        self.scratch = settings.DATA_DIR / "tour"
        self.scenes = self.scratch / "scenes"
        self.scenes.mkdir(parents=True)
        for file in dataset.part(0, SCENES).files:
            shutil.copy(file, self.scenes)
        self.watch = Stopwatch(server, self.settle)
        self.time, self.command = self.watch.time, self.watch.command

    def settle(self):
        """No step pays for the jobs, or the unwritten pages, that an earlier one left."""
        while pending := Job.objects.filter(finished=None):
            for job in pending:
                jobs.cancel(job=job)
        os.sync()

    def request(self, feature, address, body=None):
        self.time(feature, "API", lambda: self.admin.call(address, body))

    def job(self, feature, address, body):
        self.time(feature, "API", lambda: self.wait(self.admin.call(address, body)[0]))

    def wait(self, reply):
        wait_for_job(Job.objects.get(pk=reply.json()["id"]))

    def upload(self, address, files):
        reply = self.admin.session.post(f"{self.server.url}/api/projects/mill/{address}", files=files)
        assert reply.ok, reply.text
        return reply

    def page(self, address):
        return self.visits.open(self.server, self.user, address, viewport=measures.VIEWPORT)

    def importing(self):
        self.command("create a project", "create_project", "mill", "--classes", ",".join(self.dataset.classes))
        Project.objects.update(error_bound=LOOSE_BOUND)
        self.project = Project.objects.get()
        self.user = member(self.project, Role.ADMIN)
        self.admin = Visitor(self.server, self.user)
        self.command(measures.IMPORT[0], "import_images", "mill", self.dataset.folder)
        self.truth = harness.truth(self.project, self.dataset)

    def embedding(self):
        def seconds_each():
            began = time.perf_counter()
            self.admin.call("jobs/", {"kind": "embed"})
            wait_for(lambda: vectors.embedded_count(self.project) >= min(EMBEDDED, len(self.truth)), 600)
            return (time.perf_counter() - began) / vectors.embedded_count(self.project)

        def published_seconds():
            embed = published.load_embedder()
            embed(self.dataset.files[:2])
            return milliseconds_each(embed, self.dataset.files[:SAMPLE]) / 1000

        self.admin.call("jobs/", {"kind": "embed"})
        harness.wait_for_embedding(self.project)  # The backbone is loaded.
        encodings.embed(project=self.project, afresh=True)
        self.time("embed, each image", "API", seconds_each, baseline=published_seconds)
        self.stand_in_vectors()
        self.command("embed, with nothing new", "embed", "mill")

    def stand_in_vectors(self):
        """The rest get their scene's vector, with noise: embedding them all would take an hour."""
        encoding, ids = vectors.active_encoding(self.project), dict(self.project.images.values_list("path", "pk"))
        image_ids, rng = np.array([ids[path] for path in self.dataset.truth]), np.random.default_rng(0)
        missing = rng.permutation(np.flatnonzero(~np.isin(image_ids, vectors.embedded_ids(encoding))))
        if not len(missing):
            return
        real = cached_features(self.dataset.part(0, SCENES)).astype(np.float32)
        spread = real.std(axis=0) / 2
        for start in range(0, len(missing), workbench.CHUNK_ROWS):
            rows = missing[start : start + workbench.CHUNK_ROWS]
            noise = spread * rng.standard_normal((len(rows), real.shape[1]), np.float32)
            vectors.store(encoding=encoding, image_ids=image_ids[rows], vectors=real[rows % SCENES] + noise)

    def suggesting(self):
        labelled = self.project.images.order_by("shuffle").values_list("pk", flat=True)
        first = {pk: self.truth[pk] for pk in labelled[: max(100, len(self.truth) // 30)]}
        workbench.give_labels(self.project, first)
        self.command("refresh suggestions", "suggest", "mill")
        self.job("refresh suggestions", "jobs/", {"kind": "suggest"})
        self.command("cluster the unknowns", "unknowns", "mill")
        self.job("cluster the unknowns", "unknowns/", {"method": "linkage"})
        self.job("draw the map", "map/", {"again": True})
        wait_for_job(jobs.enqueue(project=self.project, kind="sketch"))
        self.command("simulate 30 labels", "simulate", "mill", "--truth", self.label_file(), "--budget", 30)

    def grids(self):
        page = self.page("/p/mill/review/?group=none")  # Its scripts are then cached, as Label Studio's are.
        page.add_init_script(measures.WATCH_PICTURES)
        stride = len(self.truth) // SCENES // measures.GRID_LOADS
        parts = [f"lot{n * stride:03}" if stride else f"_frame_{n}" for n in range(measures.GRID_LOADS)]
        views = [f"/p/mill/gallery/?path={each}" for each in parts]
        for row in (measures.GRID_FIRST, measures.GRID_AGAIN):
            self.time(*row, lambda: measures.grid_seconds(page, views, ".tile img"))
        self.time("review grid", "page", lambda: measures.grid_seconds(page, ["/p/mill/review/"], ".tile img"))
        self.time("map", "page", lambda: page.goto("/p/mill/map/") and page.wait_for_selector("main[data-ready]"))
        page.context.close()

    def reviewing(self):
        pending, name = suggestions.pending(self.project), {c.pk: c.name for c in self.project.classes}
        pairs = list(zip(pending.image_ids.tolist(), map(name.get, pending.class_ids.tolist()), strict=True))
        verdicts = [{"image": pk, "suggested": label, "label": label} for pk, label in pairs[:SAMPLE]]
        self.request(f"accept {SAMPLE} suggestions", "review/", {"verdicts": verdicts})
        self.request("start an audit", "audits/", {"bound": LOOSE_BOUND})
        if audit := audits.running(self.project):
            self.request("stop an audit", f"audits/{audit.pk}/stop/", {"key": uuid4().hex})

    def training(self):
        self.command("train one epoch", "train", "mill", "--epochs", 1)
        self.command("score a model", "evaluate", "mill")
        self.job("score a model", "jobs/", {"kind": "evaluate"})
        self.request("release a model", "models/1/release/", {"key": uuid4().hex})
        self.request("download a model", "models/1/files/model.onnx")

    def predicting(self):
        files = self.dataset.files[:SAMPLE]

        def post(files):
            self.upload("predict/", {"image": files[0].read_bytes()})

        def drop():
            page.set_input_files("#files", files[0])
            page.wait_for_selector(".result:not([data-state='stopped'])")

        def classify(files):
            list(predictions.judge_all(answering, line.read(files)))

        def seconds_each(way):
            way(files[:4])
            return milliseconds_each(way, files * 3) / 1000

        self.time(
            "a verdict, median",
            "API",
            lambda: np.median([milliseconds_each(post, [file]) for file in files]) / 1000,
        )
        page = self.page("/p/mill/predict/")
        self.time("a verdict", "page", drop)
        page.context.close()
        self.command(f"{SCENES} verdicts", "predict", "mill", self.scenes)
        answering = predictions.answering(Project.objects.get(), classes_only=True)
        eager = partial(seconds_each, line.eager_torch())
        self.time("classify, each file", "service", partial(seconds_each, classify), baseline=eager)

    def browsing(self):
        def slowest(addresses):
            times = {address: np.median([self.admin.call(address)[1] for _ in range(3)]) for address in addresses}
            print("  slowest:", *(f"{each} {times[each]:.0f} ms," for each in sorted(times, key=times.get)[-4:]))
            return max(times.values()) / 1000

        # These words name a clip, a tag and a person that only the project of `benchmarks.scale` has.
        lists = [each for each in SCREEN_DATA.split() if not any(word in each for word in ("clip0", "steam", "r3"))]
        self.time("the slowest page's HTML", "page", partial(slowest, page_addresses(7)))
        self.time("the slowest list", "API", partial(slowest, lists))

    def defects(self):
        if len(self.truth) <= SCENES:  # Every image's patches must be embedded, so more take hours.
            self.command("defect maps of 256 patches", "defects", "mill", "--maps", "--most-patches", 256)
            self.request("a heat map", "images/7/heat/")

    def labelling(self):
        def key_seconds():
            page = keystrokes.open_label_page(self.visits, self.server, self.user)
            return np.median(keystrokes.paint_waits(page, measures.KEYS)) / 1000

        def annotate(visitor):
            return visitor.label_next(self.truth)[1]

        people = [member(self.project, Role.ANNOTATOR, f"annotator{n}") for n in range(measures.ANNOTATORS)]
        annotators = [partial(annotate, Visitor(self.server, person)) for person in people]
        self.time(*measures.KEY, key_seconds)
        self.time(*measures.ANNOTATING, lambda: measures.seconds_a_label(annotators))

    def label_file(self):
        file = self.scratch / "truth.csv"
        file.write_text("path,label\n" + "".join(f"{path},{name}\n" for path, name in self.dataset.truth.items()))
        return file

    def label_files(self):
        file = self.label_file()
        self.command("import labels", "import_labels", "mill", file)
        self.request("undo that import", "undo/", {"action": self.project.actions.latest("pk").pk})
        self.time("import labels", "API", lambda: self.upload("label-files/", {"file": (file.name, file.read_bytes())}))
        self.request(measures.EXPORT[0], "export/")
        for title, form in {"CSV": "csv", "Excel": "xlsx", "class folders": "folders", "archive": "archive"}.items():
            self.command(f"export {title}", "export", "mill", "--format", form, "--output", self.scratch / "exported")

    def keeping(self):
        self.command("import that archive", "import_archive", "copy", self.scratch / "exported")
        (self.scratch / "exported").unlink(missing_ok=True)
        self.command("delete the copy", "delete_project", "copy", "--confirm", "copy")
        self.command("back up", "backup", self.scratch / "backups")
        self.command("back up again", "backup", self.scratch / "backups")
        self.command("check a backup", "restore", self.scratch / "backups", "--check")
        self.command("clean up", "clean_up")

    def uploading(self):
        def upload():
            files = [
                ("files", (f"more_{file.name}", file.read_bytes() + b"\0")) for file in self.dataset.files[:SAMPLE]
            ]
            self.wait(self.admin.call("imports/", {"upload": self.upload("uploads/", files).json()["upload"]})[0])

        self.time(f"import {SAMPLE} more", "API", upload)


STEPS = """importing embedding suggesting grids reviewing training predicting browsing defects labelling label_files
    keeping uploading"""


def main():
    *numbers, output = sys.argv[1:]
    dataset = frames(*map(int, numbers))
    migrate()
    with Serve() as server, harness.browser() as visits:
        wait_for(lambda: not jobs.unattended_queues())
        tour = Tour(dataset, server, visits)
        for step in STEPS.split():
            getattr(tour, step)()
    Path(output).write_text(json.dumps(tour.watch.rows))


if __name__ == "__main__":
    main()
