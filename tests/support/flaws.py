"""Synthetic plates of brushed metal, some with a pit or a scratch at a known place."""

from io import BytesIO

import numpy as np
from django.db import transaction
from PIL import Image as Pillow
from PIL import ImageDraw
from scipy.ndimage import gaussian_filter

from labeler.models import Image, Split
from labeler.services.images import importing
from labeler.services.projects import projects
from tests.support import factories
from tests.support.new_files import add_files

KINDS = ("ok", "pit", "ok", "scratch")


def plate(number, kind=None, side=112):
    """A PNG, and the centre of its flaw as fractions. By default the kinds come in the turns of KINDS."""
    rng, kind, unit = np.random.default_rng(number), kind or KINDS[number % 4], side / 112
    x, y = centre = rng.uniform(0.2, 0.8, 2) * side
    grain = gaussian_filter(rng.normal(size=(side, side)), (0.6 * unit, 3 * unit))
    picture = Pillow.fromarray(np.uint8(np.clip(rng.uniform(130, 160) + 12 * grain / grain.std(), 0, 255)))
    if kind == "pit":
        ImageDraw.Draw(picture).ellipse([*(centre - 4 * unit), *(centre + 4 * unit)], fill=40)
    elif kind == "scratch":
        ImageDraw.Draw(picture).line(
            [x - 2 * unit, y - 9 * unit, x + 2 * unit, y + 9 * unit], fill=255, width=round(2 * unit)
        )
    picture.save(buffer := BytesIO(), "PNG")
    return buffer.getvalue(), centre / side


def plates(count, *, side=112):
    """The project `mill`, with the classes ok and bad, and its images. The odd ones are bad."""
    project = projects.create_project(slug="mill", class_names=["ok", "bad"], pass_class="ok")
    files = (importing.NewFile(f"plate{number}_frame_0.png", plate(number, side=side)[0]) for number in range(count))
    image_ids = [outcome.image_id for outcome in add_files(project, files)]
    with transaction.atomic():
        for number, pk in enumerate(image_ids):
            split = Split.TEST if 20 <= number < 24 else Split.TRAIN
            project.groups.filter(images=pk).update(split=split)
            project.images.filter(pk=pk).update(split=split)
    return project, list(Image.objects.filter(pk__in=image_ids).order_by("pk"))


def settle():
    for queue in ("embed", "train", "suggest", "train", "suggest"):
        factories.run_jobs(queue)
