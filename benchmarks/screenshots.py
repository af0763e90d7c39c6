"""Take the screenshots in docs/images/, of synthetic mill frames with labels made from their known classes.

python -m benchmarks.screenshots [NAME ...]
"""

import argparse
from datetime import timedelta
from io import BytesIO

from benchmarks import harness, workbench  # isort: skip

import numpy as np
from django.utils import timezone
from PIL import Image as Pillow

from benchmarks import datasets
from labeler.job_kinds import QUEUES
from labeler.models.people import Role
from labeler.services import attempts, examples, labels, maps, queue, tags
from tests.support.factories import run_jobs
from tests.support.labelling import on_show, press, saved
from tests.support.processes import WebServer

FOLDER = datasets.CHECKOUT / "docs" / "images"
FRAMES = 3_000
ROUNDS, A_ROUND = 4, 60
SLIP_EVERY = 45  # So that there are disagreements and likely mistakes to show.
WELL_LIT = 110  # A mean pixel value.
PACE = timedelta(seconds=1.5)
REGION = [0.6, 0.08, 0.97, 0.92]
CAPTIONS = {"aligned": "Every bar touches", "not_aligned": "A gap, or no bars"}
TAGS = ("glare", "night shift", "steam")

# A file's name -> its page, and the keys to press there.
SHOTS = {
    "dashboard": ("", []),
    "review": ("review/", ["ArrowRight", "Space", "2"]),
    "disputes": ("disputes/", []),
    "clips": ("clips/", []),
    "gallery": ("gallery/", []),
    "map": ("map/", ["Enter"]),
    "audit": ("audits/", []),
    "team": ("team/", []),
    "questions": ("questions/", []),
    "label": ("label/", []),
}
TILED = ("review", "disputes", "clips", "gallery", "map")


def project_at_work(dataset):
    project = harness.mill_project(dataset)
    harness.finish_embedding(project, dataset)
    project.second_opinion_share = 0.25
    project.save()
    truth, by_id = harness.truth(project, dataset), {found.pk: found for found in project.classes}
    people = [harness.member(project, Role.ANNOTATOR, name) for name in ("day-shift", "night-shift")]
    for number in range(ROUNDS):
        user = people[number % 2]
        for place, image in enumerate(queue.next_images(project=project, user=user, count=A_ROUND), 1):
            right = by_id[truth[image.pk]]
            given = next(other for other in project.classes if other != right) if place % SLIP_EVERY == 5 else right
            labels.label_image(project=project, user=user, role=Role.ANNOTATOR, image_id=image.pk, image_class=given)
        workbench.refresh(project)
    (hard,) = queue.next_images(project=project, user=people[1], count=1)
    labels.skip_image(project=project, user=people[1], image_id=hard.pk, unsure=True, note="Is that a gap or a shadow?")
    for image_class in project.classes:
        clear = [image for image in examples.candidates(project, image_class) if truth[image.pk] == image_class.pk]
        for image in clear[:2]:
            examples.add(project=project, image_id=image.pk, caption=CAPTIONS[image_class.name])
    for name in TAGS:
        tags.tag_images(project=project, user=people[1], image_ids=[hard.pk], name=name)
    maps.request_drawing(project=project)
    run_jobs("suggest")
    project.jobs.filter(finished=None).delete()
    for age, action in enumerate(project.actions.order_by("-pk")):
        project.actions.filter(pk=action.pk).update(created=timezone.now() - age * PACE)
    return project


def shoot(page, name, project, dataset):
    path, keys = SHOTS[name]
    if name == "label":
        project.region = REGION
        project.save()
    for queue_name in QUEUES:  # No worker runs, so that nothing moves, but the pages need not warn of it.
        attempts.beat(worker=queue_name, queue=queue_name, attempt=None)
    page.goto(f"/p/mill/{path}")
    if name in TILED:
        page.wait_for_selector("main[data-ready]")
    if name == "label":
        labelled = 0
        while labelled < 3 or np.mean(Pillow.open(dataset.folder / on_show(page))) < WELL_LIT:
            press(page, str(dataset.classes.index(dataset.truth[on_show(page)]) + 1))
            labelled += 1
        saved(page)
    for key in keys:
        page.keyboard.press(key)
    page.wait_for_load_state("networkidle")
    page.wait_for_timeout(1500)
    Pillow.open(BytesIO(page.screenshot())).save(FOLDER / f"{name}.webp", quality=75)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"by default all: {', '.join(SHOTS)}")
    names = parser.parse_args().names or SHOTS
    FOLDER.mkdir(exist_ok=True)
    dataset = datasets.mill_frames(datasets.TUNING_SEED, FRAMES)
    project = project_at_work(dataset)
    with WebServer() as server, harness.browser() as visits:
        page = visits.open(server, harness.member(project, Role.ADMIN), "/healthz")
        for name in names:
            shoot(page, name, project, dataset)


if __name__ == "__main__":
    main()
