"""MixMatch (Berthelot et al., 2019, "MixMatch: A Holistic Approach to Semi-Supervised Learning")."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from mlworker.ml.training.recipe import Recipe

PAPER_CLASS_COUNT = 10
PAPER_RAMP_STEPS = 16_000


def guess_labels(logits: Tensor, *, views: int, temperature: float) -> Tensor:
    """From logits [views * n, classes], in order of view: each image's sharpened mean, repeated for each view."""
    mean = logits.float().softmax(dim=1).view(views, -1, logits.shape[1]).mean(dim=0)
    return (mean.log() / temperature).softmax(dim=1).repeat(views, 1)


def mix_up(pixels: Tensor, targets: Tensor, *, alpha: float, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Blend each row with a random other row. Its own part is the larger, so labelled rows stay labelled."""
    drawn = rng.beta(alpha, alpha, size=len(pixels))
    share = torch.from_numpy(np.minimum(drawn, 1 - drawn)).to(pixels)
    partners = torch.from_numpy(rng.permutation(len(pixels))).to(pixels.device)
    return pixels.lerp(pixels[partners], share[:, None, None, None]), targets.lerp(targets[partners], share[:, None])


def unlabelled_weight(recipe: Recipe, *, step: int, class_count: int) -> float:
    """The squared error is a mean over classes, so the weight grows with them to keep the paper's balance.

    A short run ramps up faster than the paper's, but stops short of the full weight, which entrenches early guesses.
    """
    ramp = min(1.0, step / math.sqrt(PAPER_RAMP_STEPS * min(PAPER_RAMP_STEPS, recipe.steps)))
    return ramp * recipe.unlabelled_weight * class_count / PAPER_CLASS_COUNT


def mixmatch_loss(logits: Tensor, targets: Tensor, *, labelled: int, weight: float) -> Tensor:
    """Cross entropy on the first `labelled` rows, squared error on the rest."""
    supervised = nn.functional.cross_entropy(logits[:labelled], targets[:labelled])
    return supervised + weight * nn.functional.mse_loss(logits[labelled:].softmax(dim=1), targets[labelled:])
