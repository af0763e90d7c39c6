"""Every page, and the tile grid, at 15,630 synthetic mill frames while they are embedded; the map at 100,000 points.

python -m benchmarks.review.screens [--frames N] [--points N] [--only pages|map]
"""

import argparse
import json
import time

from benchmarks.support import harness, workbench  # isort: skip

import numpy as np
from django.db import transaction

from benchmarks.support import datasets
from benchmarks.support.measuring import report, wait_for_job
from benchmarks.support.visitor import Visitor, page_addresses
from labeler.models import Image, Role, VectorChunk
from labeler.services.embedding import encodings, vectors
from labeler.services.projects import projects
from labeler.services.review import maps
from labeler.services.suggestions import suggestions
from tests.support import factories
from tests.support.factories import member
from tests.support.processes import Serve, wait_for

LABELS = 1_000
REGION = [0.5, 0.0, 1.0, 1.0]
REQUESTS = 9
GRID_LOADS = 5
TILES = 100
GRID_VIEWS = {
    "all on screen": {"size": 110, "crop": False},
    "default size": {"size": 220, "crop": False},
    "default size, region": {"size": 220, "crop": True},
}
CLUSTERS, FEATURES = 30, 1536

# From the start of the navigation until the first hundred pictures are decoded, and those on screen are presented.
WATCH_TILES = """
    window.paints = [];
    new PerformanceObserver((list) => paints.push(...list.getEntries())).observe({ type: "element" });
    new MutationObserver(() => [...document.querySelectorAll(".tile img")].slice(0, 100)
        .forEach((picture) => picture.setAttribute("elementtiming", "tile")))
        .observe(document, { subtree: true, childList: true });
    window.decoded = new Promise((resolve) => new MutationObserver(() => resolve(performance.now()))
        .observe(document, { subtree: true, attributeFilter: ["data-ready"] }));
"""
PAINTED = """async () => {
    const ready = await decoded;
    await new Promise((resolve) => setTimeout(resolve, 1500));
    const onScreen = paints.filter(({ intersectionRect }) => intersectionRect.height);
    return [Math.max(ready, ...onScreen.map(({ renderTime }) => renderTime)), onScreen.length];
}"""
# A turn of the wheel on every frame, in and out again, with every point redrawn.
ZOOM = """async () => {
    const canvas = document.getElementById("plot"), times = [];
    for (let frame = 0; frame <= 240; frame++) {
        const turn = { deltaY: frame % 60 < 30 ? -15 : 15, clientX: 400 + frame, clientY: 500, cancelable: true };
        canvas.dispatchEvent(new WheelEvent("wheel", turn));
        await new Promise(requestAnimationFrame);
        times.push(performance.now());
    }
    return times;
}"""
LASSO = """async () => {
    const press = (key) => document.getElementById("plot").dispatchEvent(new KeyboardEvent("keydown", { key }));
    const move = (key, steps) => Array.from({ length: steps }, () => press(key));
    press("Home"), move("ArrowUp", 15), move("ArrowLeft", 15);
    for (const key of ["ArrowRight", "ArrowDown", "ArrowLeft"]) press(" "), move(key, 30);
    await new Promise(requestAnimationFrame);
    const started = performance.now();
    press("Enter");
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    return [performance.now() - started, document.getElementById("count").textContent];
}"""


def project_being_embedded(dataset):
    """With labels, suggestions and a map. A new region then has the server embed every frame again."""
    project = harness.mill_project(dataset)
    harness.finish_embedding(project, dataset)
    truth = harness.truth(project, dataset)
    labelled = project.images.order_by("shuffle").values_list("pk", flat=True)[: min(LABELS, len(truth) // 10)]
    workbench.give_labels(project, {pk: truth[pk] for pk in labelled})
    project.region, project.error_bound = REGION, 0.25  # So loose that no specialist trains.
    project.save()
    maps.request_drawing(project=project)
    factories.run_jobs("suggest")
    project.jobs.exclude(kind="map").delete()
    encodings.embed(project=project)
    return project


def html_times(server, project, user):
    visitor = Visitor(server, user)
    print(f"A page's HTML, the slowest of {REQUESTS} requests after a first one:")
    for address in page_addresses(suggestions.pending(project).image_ids[0], has_model=False):
        times = [visitor.call(address)[1] for _ in range(1 + REQUESTS)]
        report(f"  {address} (first {times[0]:.0f}, median {np.median(times):.0f})", max(times[1:]), "ms", target=150)


def grid_times(visits, server, project, user):
    shown = project.classes[0]
    confidences = sorted(suggestions.pending(project).narrowed(class_id=shown.pk).confidence.tolist())
    # Far enough apart that no load finds a thumbnail which an earlier one made, or fetched ahead.
    starts = confidences[:: max(1, min(700, (len(confidences) - TILES) // GRID_LOADS))][:GRID_LOADS]
    page = visits.open(server, user, "/p/mill/review/?group=none", viewport={"width": 1920, "height": 1080})
    page.add_init_script(WATCH_TILES)
    print(f"The review grid at 1920 x 1080, navigation to {TILES} tiles, no thumbnail cached, median of {len(starts)}:")
    for name, view in GRID_VIEWS.items():
        page.evaluate("(view) => localStorage.setItem('plumbline.view./p/mill/review/', view)", json.dumps(view))
        loads = []
        for start in starts:
            time.sleep(1)
            page.goto(f"/p/mill/review/?suggested={shown.name}&least_confidence={start * 100}", wait_until="commit")
            loads.append(page.evaluate(PAINTED))
        times, painted = np.array(loads).T
        what = f"  {name} ({painted.min():.0f} visible, slowest {times.max():.0f})"
        report(what, np.median(times), "ms", target=500)
    page.context.close()


def generated_project(count):
    """Rows that share one picture, with vectors drawn around a few centres. Gives each row's centre too."""
    project = projects.create_project(slug="generated")
    (first,) = factories.add_images(project, 1)
    shared = {name: getattr(first, name) for name in ("project", "sha256", "width", "height", "group", "split")}
    with transaction.atomic():
        rows = Image.objects.bulk_create((Image(path=f"{n}.jpg", **shared) for n in range(1, count)), batch_size=2000)
    images, rng = [first, *rows], np.random.default_rng(0)
    centres, clusters = rng.standard_normal((CLUSTERS, FEATURES), np.float32), rng.integers(0, CLUSTERS, count)
    encoding = project.encodings.create(backbone=project.backbone, active=True)
    for start in range(0, count, workbench.CHUNK_ROWS):
        chunk = slice(start, start + workbench.CHUNK_ROWS)
        features = centres[clusters[chunk]]
        features += 4 * rng.standard_normal(features.shape, np.float32)
        vectors.store(encoding=encoding, image_ids=[image.pk for image in images[chunk]], vectors=features)
    factories.add_suggestions(project, images, (clusters % 2).tolist(), [0.9] * count)
    return project, clusters


def map_times(visits, server, count):
    project, clusters = generated_project(count)
    wait_for_job(job := maps.request_drawing(project=project))
    points = maps.points(project, maps.current(project))
    positions = np.array(points["x"]) + 1j * np.array(points["y"])
    alike = [clusters[np.argpartition(abs(positions - positions[n]), 10)[:10]] == clusters[n] for n in range(500)]
    print(f"The map of {count:,} generated points in {CLUSTERS} clusters:")
    print(f"  drawn in {(job.finished - job.created).total_seconds():.1f} s", end="; ")
    print(f"{np.mean(alike):.1%} of a point's ten nearest on the map are of its cluster")
    page = visits.open(server, member(project, Role.REVIEWER), "/p/generated/map/")
    page.wait_for_selector("main[data-ready]")
    print(f"  on screen {page.evaluate('performance.now()'):,.0f} ms after the navigation began")
    median, p95 = np.percentile(np.diff(page.evaluate(ZOOM)), [50, 95])
    report(f"  a frame while zooming, p95 (median {median:.1f})", p95, "ms", target=33)
    milliseconds, caught = page.evaluate(LASSO)
    print(f"  {caught}, shown in {milliseconds:.0f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, help="so many frames of the tuning seed, for a quick look")
    parser.add_argument("--points", type=int, default=100_000)
    parser.add_argument("--only", choices=("pages", "map"))
    options = parser.parse_args()
    dataset = datasets.tuning_frames(options.frames) if options.frames else datasets.mill_frames()
    project = project_being_embedded(dataset)
    with Serve() as server, harness.browser() as visits:
        wait_for(VectorChunk.objects.filter(encoding__active=False).exists, seconds=600)
        if options.only != "map":
            admin = member(project, Role.ADMIN)
            html_times(server, project, admin)
            grid_times(visits, server, project, admin)
        if options.only != "pages":
            map_times(visits, server, options.points)
        running = project.jobs.filter(kind="embed", finished=None).exists()
        print("The embedding ran throughout." if running else "The embedding ended before the last figure was taken.")


if __name__ == "__main__":
    main()
