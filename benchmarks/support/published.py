"""The published ViT-KNN recipe, on dinov2-small: the baseline for embedding and for label cost."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from benchmarks.support.datasets import Dataset, cached_array
from mlworker.ml.suggest.published_vote import published_error

BACKBONE = "facebook/dinov2-small"
# Enough for 5,000 labels and 2,000 frames to count errors on. The sample is uniform, so the
# expected error is that of the whole set.
LARGEST_SAMPLE = 7_000


def load_embedder() -> Callable[[Sequence[Path]], NDArray[np.float32]]:
    """Stock processor, one image at a time, mean of the last hidden state, unit length."""
    import torch
    from transformers import AutoImageProcessor, AutoModel

    processor = AutoImageProcessor.from_pretrained(BACKBONE)
    model = AutoModel.from_pretrained(BACKBONE).eval()

    @torch.inference_mode()
    def embed(files: Sequence[Path]) -> NDArray[np.float32]:
        rows = []
        for file in files:
            inputs = processor(images=Image.open(file).convert("RGB"), return_tensors="pt")
            rows.append(model(**inputs).last_hidden_state.mean(dim=1)[0])
        return torch.nn.functional.normalize(torch.stack(rows)).numpy()

    return embed


def cached_vectors(dataset: Dataset) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """Rows of `dataset.truth` that were embedded (all, or a uniform sample), and their vectors."""
    files = dataset.files
    rows = np.sort(np.random.default_rng(0).permutation(len(files))[:LARGEST_SAMPLE])
    return rows, cached_array(f"published-{dataset.name}.npy", lambda: load_embedder()([files[row] for row in rows]))


def wrong_share(dataset: Dataset, label_count: int, seeds: Sequence[int]) -> float:
    """The recipe's mean error on the unlabelled images, after so many random labels."""
    rows, vectors = cached_vectors(dataset)
    truth = dataset.class_indexes[rows]
    return float(np.mean([published_error(vectors, truth, label_count, seed) for seed in seeds]))
