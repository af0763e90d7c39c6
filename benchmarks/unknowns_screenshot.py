"""Take docs/images/unknowns.webp, of synthetic mill frames with mishaps among them."""

from io import BytesIO

from benchmarks import harness, workbench  # isort: skip

import numpy as np
from PIL import Image as Pillow

from benchmarks import datasets
from benchmarks.features import cached_features
from benchmarks.mishaps import mishap_frames
from benchmarks.screenshots import FOLDER, FRAMES
from labeler.models.people import Role
from tests.support.processes import WebServer

ORDINARY, LABEL_EVERY, MISHAPS_EACH = 1_200, 4, 100


def project_with_mishaps():
    mill, odd = datasets.mill_frames(datasets.TUNING_SEED, FRAMES), mishap_frames(datasets.TUNING_SEED, MISHAPS_EACH)
    files = [*mill.files[:ORDINARY], *odd.files]
    classes = [*list(mill.truth.values())[:ORDINARY], *["not_aligned"] * len(odd.files)]
    paths = (file.relative_to(datasets.CACHE).as_posix() for file in files)
    both = datasets.Dataset("mill", datasets.CACHE, dict(zip(paths, classes, strict=True)))
    features = np.concatenate([cached_features(mill)[:ORDINARY], cached_features(odd)])
    project, truth = workbench.embedded_project(both, features)
    workbench.give_labels(project, dict(list(truth.items())[:ORDINARY:LABEL_EVERY]))
    workbench.refresh(project)
    return project


def main():
    project = project_with_mishaps()
    with WebServer() as server, harness.browser() as visits:
        page = visits.open(server, harness.member(project, Role.REVIEWER), "/p/mill/unknowns/")
        page.wait_for_load_state("networkidle")
        Pillow.open(BytesIO(page.screenshot())).save(FOLDER / "unknowns.webp", quality=75)


if __name__ == "__main__":
    main()
