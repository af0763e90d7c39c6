"""From an admin's options to a complete recipe."""

import math
from dataclasses import replace
from typing import Any

from mlworker.ml.training.networks import WIDE_RESNET
from mlworker.ml.training.recipe import Recipe

PUBLISHED_EPOCHS = 30
FROZEN_STAGES = 3
SHORTEST_EPOCH, LONGEST_EPOCH = 10, 100  # Steps. Validation then neither swamps the run nor comes too seldom.
PASSES = 16  # Over the labels, when the epochs are not given, within the bounds below.
FEWEST_IMAGES, MOST_IMAGES = 1_600, 6_400
SCRATCH_FACTOR = 5  # A network that starts from nothing needs this many times the steps.
USUAL_SIDE = 192  # 224 x 168 at 4:3.
MOST_ENLARGEMENT = 3
MOST_ELONGATION = 8
SMALLEST_SIDE, SIDE_STEP = 32, 8


def input_size(width: float, height: float, side: int | None = None) -> tuple[int, int]:
    """The (width, height) with about `side` squared pixels and the aspect ratio of the given size."""
    length = side or min(USUAL_SIDE, MOST_ENLARGEMENT * math.sqrt(width * height))
    stretch = math.sqrt(min(max(width / height, 1 / MOST_ELONGATION), MOST_ELONGATION))
    return _rounded(length * stretch), _rounded(length / stretch)


def _rounded(side: float) -> int:
    return max(SMALLEST_SIDE, SIDE_STEP * round(side / SIDE_STEP))


def recipe_for(options: dict[str, Any], *, label_count: int) -> Recipe:
    chosen = {name: value for name, value in options.items() if name in Recipe.__dataclass_fields__}
    chosen["augmentations"] = tuple(chosen["augmentations"])
    epochs = chosen.pop("epochs")
    one_pass = math.ceil(label_count / options["batch_size"])
    if options["preset"] == "published":
        return Recipe(**chosen, epochs=epochs or PUBLISHED_EPOCHS, steps_per_epoch=one_pass)

    pretrained, mixmatch = options["network"] != WIDE_RESNET, options["preset"] == "mixmatch"
    steps_per_epoch = min(max(one_pass, SHORTEST_EPOCH), LONGEST_EPOCH)
    images = min(max(PASSES * label_count, FEWEST_IMAGES), MOST_IMAGES) * (1 if pretrained else SCRATCH_FACTOR)
    return Recipe(
        **chosen,
        epochs=epochs or math.ceil(images / options["batch_size"] / steps_per_epoch),
        steps_per_epoch=steps_per_epoch,
        frozen_stages=FROZEN_STAGES if pretrained else 0,
        peak_pooling=pretrained,
        one_cycle=not mixmatch,
        balanced=True,
        averaged=mixmatch,
        mixmatch=mixmatch,
    )


def labels_only_twin(recipe: Recipe) -> Recipe:
    return replace(recipe, mixmatch=False)
