"""Everything that decides how a network is trained."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Recipe:
    network: str
    # Stages count from 0, after the stem. The first `frozen_stages` keep their pretrained weights.
    frozen_stages: int = 0
    last_stage: int | None = None  # None keeps the whole network.
    peak_pooling: bool = False  # Max pooling beside the mean, so that one small spot can decide the class.

    epochs: int
    steps_per_epoch: int
    batch_size: int
    learning_rate: float
    weight_decay: float = 0.0
    one_cycle: bool = False
    balanced: bool = False  # Draw classes evenly and hard images often, instead of passing over all in turn.
    augmentations: tuple[str, ...] = ()
    averaged: bool = False  # The result is a moving average of the weights.
    seed: int = 0

    mixmatch: bool = False
    views: int = 2
    temperature: float = 0.5
    alpha: float = 0.75
    unlabelled_weight: float = 75.0

    @property
    def steps(self) -> int:
        return self.epochs * self.steps_per_epoch
