"""Synthetic feature vectors, in which the light changes far more than the class does."""

import numpy as np

from labeler.services.embedding import vectors


def features_of(classes, *, width=64, separation=5.0, seed=0):
    classes, rng = np.asarray(classes), np.random.default_rng(seed)
    centres = np.linalg.qr(rng.normal(size=(width, width)))[0][: classes.max() + 1] * separation
    light = rng.normal(size=(len(classes), 4)) @ rng.normal(size=(4, width))
    return (centres[classes] + light + 0.5 * rng.normal(size=(len(classes), width))).astype(np.float32)


def add_vectors(project, images, class_indexes=None, **options):
    """Store vectors for the images. By default they show the first and second class in turn."""
    class_indexes = np.arange(len(images)) % 2 if class_indexes is None else class_indexes
    encoding, _ = project.encodings.get_or_create(active=True, defaults={"backbone": project.backbone})
    vectors.store(
        encoding=encoding, image_ids=[image.pk for image in images], vectors=features_of(class_indexes, **options)
    )
