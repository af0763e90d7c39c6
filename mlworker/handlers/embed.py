"""Gives a vector to every image that lacks one. What is stored is the only state, so it can stop at any time."""

from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from time import monotonic
from typing import Any

import joblib
import numpy as np
from django.conf import settings
from numpy.typing import NDArray

from labeler import imaging
from labeler.errors import Refusal
from labeler.models.images import Image
from labeler.models.labels import VOTING
from labeler.models.projects import Project
from labeler.models.vectors import Encoding
from labeler.services import encodings, jobs, pictures, suggestions, vectors
from labeler.services.attempts import Attempt
from mlworker.ml.encoder import BackboneError, Encoder, Frame, Precision, best_precision, input_size, load_encoder

FIRST_BATCH = 16  # Batches start small, so that suggestions start early, and double.
LARGEST_BATCH = 256
PLANS = 100  # A plan reads every image's id, so a large project is embedded in about this many.
REFRESH_GROWTH = 1.5  # Suggestions are refreshed each time that the vectors have grown by this factor.
TURN_SECONDS = 30  # Then another project that waits has its turn.
LISTED_FAILURES = 100


def run(attempt: Attempt) -> dict[str, Any]:
    return _Embedding(attempt).run()


class _Embedding:
    def __init__(self, attempt: Attempt) -> None:
        self.attempt = attempt
        self.project = attempt.project
        self.failures: dict[int, dict[str, str]] = {}  # By image. The next job tries them again.
        self.batch_size = FIRST_BATCH
        self.added = attempt.job.result.get("added", 0)
        self.refreshed_at = 0

    def run(self) -> dict[str, Any]:
        turn_ends = monotonic() + TURN_SECONDS
        added_before = self.added
        while self.step():
            others_wait = jobs.ready("embed").exclude(project=self.project)
            if self.added > added_before and monotonic() > turn_ends and others_wait.exists():
                self.attempt.continue_later()
                break
        return self.result()

    def result(self) -> dict[str, Any]:
        return {
            "embedded": vectors.embedded_count(self.project),
            "added": self.added,
            "failed": len(self.failures),
            "failures": list(self.failures.values())[:LISTED_FAILURES],
        }

    def step(self) -> bool:
        """Do the next piece of work, by the project's settings as they now are. False once there is none."""
        self.project.refresh_from_db()
        with self.attempt.publishing():
            encodings.prune(project=self.project)
        if encoding := self.project.encodings.filter(awaits_comparison=True).order_by("pk").first():
            self.prepare_comparison(encoding)
            return True
        return self.project.images.exists() and self.advance(encodings.wanted(project=self.project))

    def prepare_comparison(self, encoding: Encoding) -> None:
        sample = np.array([image_id for image_id, _, _ in encodings.comparison_labels(self.project)], np.int64)
        try:
            if len(self.lacking(encoding, sample)):
                encoding, encoder = self.open(encoding)
                missing = self.lacking(encoding, sample)
                self.embed(encoding, encoder, missing, done=len(sample) - len(missing), total=len(sample))
        except BackboneError:
            pass  # The encoding now says why, and the others can still be compared.
        with self.attempt.publishing():
            encodings.ready_to_compare(encoding=encoding)

    def advance(self, encoding: Encoding) -> bool:
        in_order = _in_order(self.project)
        if not len(self.lacking(encoding, in_order)):
            with self.attempt.publishing():
                if not encoding.active and encoding.chunks.exists():
                    encodings.activate(encoding=encoding)
                elif self.added and vectors.count(encoding) > self.refreshed_at:
                    suggestions.request_refresh(self.project)
                encodings.prune(project=self.project)
            return False
        try:
            encoding, encoder = self.open(encoding)
        except BackboneError as error:
            raise Refusal(str(error)) from error
        missing = self.lacking(encoding, in_order)
        planned = missing[: max(self.batch_size, len(in_order) // PLANS)]
        self.embed(encoding, encoder, planned, done=len(in_order) - len(missing), total=len(in_order))
        return True

    def lacking(self, encoding: Encoding, image_ids: NDArray[np.int64]) -> NDArray[np.int64]:
        return image_ids[~np.isin(image_ids, vectors.embedded_ids(encoding)) & ~np.isin(image_ids, list(self.failures))]

    def open(self, encoding: Encoding) -> tuple[Encoding, Encoder]:
        """An encoding keeps the precision that it began with, so workers with and without a GPU can share it."""
        precision: Precision = "float" if encoding.version.startswith("float") else "int8"
        if not encoding.version:
            precision = best_precision()
            self.attempt.report(0, f"Loading {encoding.backbone}", self.result())
        try:
            encoder = _encoder(encoding.backbone, precision)
        except BackboneError as error:
            encodings.note_problem(encoding=encoding, problem=str(error))
            raise
        with self.attempt.publishing():
            return encodings.for_version(encoding=encoding, version=encoder.version), encoder

    def embed(self, encoding: Encoding, encoder: Encoder, ids: NDArray[np.int64], *, done: int, total: int) -> None:
        while len(ids):
            self.attempt.report(done / total, f"{done:,} of {total:,} images", self.result())
            batch, ids = ids[: self.batch_size].tolist(), ids[self.batch_size :]
            images = Image.objects.in_bulk(batch)
            self.embed_batch(encoding, encoder, [images[pk] for pk in batch if pk in images])
            done += len(batch)
            self.batch_size = min(2 * self.batch_size, LARGEST_BATCH)

    def embed_batch(self, encoding: Encoding, encoder: Encoder, images: list[Image]) -> None:
        with ThreadPoolExecutor(joblib.cpu_count()) as pool:
            readings = list(pool.map(partial(_read, encoding, encoder.patch_size), images))
        frames = {}
        for image, reading in zip(images, readings, strict=True):
            if isinstance(reading, str):
                self.failures[image.pk] = {"path": image.path, "reason": reading}
            else:
                frames[image] = reading
        if not frames:
            return
        rows = encoder.encode(list(frames.values()))
        with self.attempt.publishing():
            vectors.store(encoding=encoding, image_ids=[image.pk for image in frames], vectors=rows)
            self.added += len(frames)
            self.announce(encoding, labelled=any(image.origin in VOTING for image in frames))
            self.attempt.job.result = self.result()

    def announce(self, encoding: Encoding, *, labelled: bool) -> None:
        count = vectors.count(encoding)
        if not encoding.active:
            if encodings.is_wanted(encoding, self.project) and count >= vectors.embedded_count(self.project):
                encodings.activate(encoding=encoding)
                self.refreshed_at = count
        elif labelled or count >= REFRESH_GROWTH * self.refreshed_at:
            suggestions.request_refresh(self.project)
            self.refreshed_at = count


@lru_cache(maxsize=1)
def _encoder(backbone: str, precision: Precision) -> Encoder:
    return load_encoder(backbone, precision=precision, cache=settings.CACHE_DIR)


def _in_order(project: Project) -> NDArray[np.int64]:
    """Every image's id: those that vote first, then in the random order in which the label queue offers them."""
    rows = np.fromiter(project.images.values_list("pk", "shuffle").iterator(10_000), np.dtype((np.int64, 2)))
    votes = np.isin(rows[:, 0], list(project.images.filter(origin__in=VOTING).values_list("pk", flat=True)))
    return np.asarray(rows[np.lexsort((rows[:, 1], ~votes)), 0])


def _read(encoding: Encoding, patch_size: int, image: Image) -> Frame | str:
    """The pixels, or why there are none."""
    left, top, right, bottom = encoding.region or imaging.WHOLE_FRAME
    size = input_size(image.width * (right - left), image.height * (bottom - top), patch_size)
    try:
        data = pictures.read(image.sha256)
        return np.asarray(imaging.decode(data, size=size, region=encoding.region, white=encoding.white_level))
    except FileNotFoundError:
        return "Its stored file is missing."
    except Exception as error:
        return str(error)
