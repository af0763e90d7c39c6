"""Take the screenshots of the defect maps, on synthetic plates: python -m benchmarks.defect_screenshots [FOLDER]"""

import sys
from io import BytesIO
from pathlib import Path

from benchmarks import harness, workbench  # isort: skip

from PIL import Image as Pillow

from benchmarks.screenshots import FOLDER
from labeler.models.people import Role
from labeler.services import defects, tags
from tests.support import flaws
from tests.support.factories import add_labels
from tests.support.processes import WebServer

PLATES, LABELLED = 40, 20


def main():
    folder = Path(sys.argv[1]) if sys.argv[1:] else FOLDER
    workbench.migrate()
    project, images = flaws.plates(PLATES, side=168)
    project.name = "Synthetic plates"
    project.save()
    add_labels(project, images[:LABELLED])
    for name, first in (("pit", 1), ("scratch", 3)):
        tags.tag_images(project=project, user=None, image_ids=[one.pk for one in images[first:LABELLED:4]], name=name)
    defects.compare(project=project)
    flaws.settle()
    shots = {"defects": ("defects/", ""), "heat": ("gallery/", "h")}
    with WebServer() as server, harness.browser() as visits:
        page = visits.open(server, harness.member(project, Role.ADMIN), "/healthz")
        for name, (path, keys) in shots.items():
            page.goto(f"/p/mill/{path}", wait_until="networkidle")
            page.keyboard.type(keys)
            page.wait_for_timeout(2000)
            Pillow.open(BytesIO(page.screenshot(full_page=True))).save(folder / f"{name}.webp", quality=75)


if __name__ == "__main__":
    main()
