"""Gives a vector to every image that lacks one. What is stored is the only state, so it can stop at any time."""

from contextlib import suppress
from functools import lru_cache, partial
from time import monotonic, sleep
from typing import Any, NamedTuple

import numpy as np
from django.conf import settings
from numpy.typing import NDArray

from labeler import encoder_input, outages
from labeler.errors import Refusal
from labeler.models.images import Image
from labeler.models.labels import VOTING
from labeler.models.projects import Project
from labeler.models.vectors import Encoding
from labeler.services import embedding_shares, encodings, id_arrays, jobs, pictures, sketches, suggestions, vectors
from labeler.services.attempts import Attempt
from mlworker.ml import spare_cores
from mlworker.ml.encoder import BackboneError, Encoder, Frame, Precision, best_precision, load_encoder

FIRST_BATCH = 16  # Batches start small, so that suggestions start early, and double.
LARGEST_BATCH = 256
PLANS = 100  # A plan reads every image's id, so a large project is embedded in about this many.
REFRESH_GROWTH = 1.5  # Suggestions are refreshed each time that the vectors have grown by this factor.
TURN_SECONDS = 30  # Then another project that waits has its turn.
LISTED_FAILURES = 100
WORTH_SHARING = 64  # Images. Fewer are done before another worker has loaded the backbone.
SHARES_WAIT = 0.2  # Seconds between looks at whether the other workers have stored their last batches.


class Plan(NamedTuple):
    image_ids: NDArray[np.int64]  # To embed next, unless another worker claims them first.
    mark: int  # At which none of them had a vector.
    missing: int
    total: int


def run(attempt: Attempt) -> dict[str, Any]:
    return Embedding(attempt).run()


class Embedding:
    def __init__(self, attempt: Attempt) -> None:
        self.attempt = attempt
        self.project = attempt.project
        self.failures: dict[int, dict[str, str]] = {}  # By image. The next job tries them again.
        self.batch_size = FIRST_BATCH
        self.added = attempt.job.result.get("added", 0)
        self.counts: dict[int, int] = {}  # Of each encoding's vectors, when last looked at.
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
        with self.attempt.publishing(gain=False):
            encodings.prune(project=self.project)
        if encoding := self.project.encodings.filter(awaits_comparison=True).order_by("pk").first():
            self.prepare_comparison(encoding)
            return True
        return self.project.images.exists() and self.advance(encodings.wanted(project=self.project))

    def prepare_comparison(self, encoding: Encoding) -> None:
        if problem := encodings.why_not_measure(encoding):
            encodings.note_problem(encoding=encoding, problem=problem)
        else:
            sample = np.array([image_id for image_id, _, _ in encodings.comparison_labels(self.project)], np.int64)
            with suppress(BackboneError):  # The encoding then says why, and the others can still be compared.
                while self.plan(encoding, sample).missing:
                    encoding, encoder = self.open(encoding)
                    self.embed(encoding, encoder, self.plan(encoding, sample))
        with self.attempt.publishing():
            encodings.ready_to_compare(encoding=encoding)

    def advance(self, encoding: Encoding) -> bool:
        image_ids = in_order(self.project)
        if not self.plan(encoding, image_ids).missing:
            with self.attempt.publishing():
                if not encoding.active and encoding.chunks.exists():
                    encodings.activate(encoding=encoding)
                elif self.added and vectors.count(encoding) > self.refreshed_at:
                    suggestions.request_refresh(self.project)
                if encoding.active:
                    sketches.request_if_due(encoding)
                encodings.prune(project=self.project)
            return False
        try:
            encoding, encoder = self.open(encoding)
        except BackboneError as error:
            raise Refusal(str(error)) from error
        self.embed(encoding, encoder, self.plan(encoding, image_ids))
        return True

    def plan(self, encoding: Encoding, image_ids: NDArray[np.int64]) -> Plan:
        mark = vectors.mark(encoding)
        missing = image_ids[~np.isin(image_ids, vectors.embedded_ids(encoding))]
        missing = missing[~np.isin(missing, list(self.failures))]
        self.count(encoding)
        free = embedding_shares.unclaimed(self.attempt.job, encoding, missing)
        return Plan(free[: max(self.batch_size, len(image_ids) // PLANS)], mark, len(missing), len(image_ids))

    def count(self, encoding: Encoding) -> int:
        """What has come since the last look counts as added, whichever worker made it."""
        count = vectors.count(encoding)
        self.added += count - self.counts.get(encoding.pk, count)
        self.counts[encoding.pk] = count
        return count

    def open(self, encoding: Encoding) -> tuple[Encoding, Encoder]:
        if not encoding.version:
            self.attempt.report(0, f"Loading {encoding.backbone}", self.result())
        try:
            encoder = cached_encoder(encoding.backbone, precision_of(encoding))
        except BackboneError as error:
            encodings.note_problem(encoding=encoding, problem=str(error))
            raise
        with self.attempt.publishing(gain=False):
            return encodings.for_version(encoding=encoding, version=encoder.version), encoder

    def embed(self, encoding: Encoding, encoder: Encoder, plan: Plan) -> None:
        rest, count_then = plan.image_ids, self.count(encoding)
        if not len(rest):  # Other workers have claimed all that is left.
            self.attempt.report(1 - plan.missing / max(1, plan.total), "Waiting for the other workers")
            sleep(SHARES_WAIT)
        while len(rest) and self.may_go_on():
            left = max(1, plan.missing - (self.count(encoding) - count_then))
            self.attempt.report(1 - left / plan.total, f"{plan.total - left:,} of {plan.total:,} images", self.result())
            size = self.batch_size
            if (workers := embedding_shares.worker_count()) > 1:
                size = min(size, max(FIRST_BATCH, left // (2 * workers)))  # So that they finish together.
            with self.attempt.publishing(gain=False):
                if workers > 1 and left >= WORTH_SHARING:
                    self.seek_help()
                claimed, rest = embedding_shares.claim(
                    job=self.attempt.job, encoding=encoding, wanted=rest, mark=plan.mark, count=size
                )
            images = Image.objects.in_bulk(batch := claimed.tolist())
            self.embed_batch(encoding, encoder, [images[pk] for pk in batch if pk in images])
            self.batch_size = min(2 * self.batch_size, LARGEST_BATCH)

    def may_go_on(self) -> bool:
        return True

    def seek_help(self) -> None:
        embedding_shares.invite(lead=self.attempt.job)

    def embed_batch(self, encoding: Encoding, encoder: Encoder, images: list[Image]) -> None:
        with spare_cores.pool() as pool:
            readings = list(pool.map(partial(_read, encoding, encoder.patch_size), images))
        frames = {}
        for image, reading in zip(images, readings, strict=True):
            if isinstance(reading, str):
                self.failures[image.pk] = {"path": image.path, "reason": reading}
            else:
                frames[image] = reading
        rows = encoder.encode(list(frames.values())) if frames else None
        with self.attempt.publishing():
            if rows is not None:
                vectors.store(encoding=encoding, image_ids=[image.pk for image in frames], vectors=rows)
                self.announce(encoding, labelled=any(image.origin in VOTING for image in frames))
            embedding_shares.release(job=self.attempt.job)
            self.attempt.job.result = self.result()

    def announce(self, encoding: Encoding, *, labelled: bool) -> None:
        count = self.count(encoding)
        if not encoding.active:
            if encodings.is_wanted(encoding, self.project) and count >= vectors.embedded_count(self.project):
                encodings.activate(encoding=encoding)
                self.refreshed_at = count
        elif labelled or count >= REFRESH_GROWTH * self.refreshed_at:
            suggestions.request_refresh(self.project)
            self.refreshed_at = count


def precision_of(encoding: Encoding) -> Precision:
    """An encoding keeps the precision that it began with, so workers with and without a GPU can share it."""
    if not encoding.version:
        return best_precision()
    return "float" if encoding.version.startswith("float") else "int8"


@lru_cache(maxsize=1)
def cached_encoder(backbone: str, precision: Precision) -> Encoder:
    return load_encoder(backbone, precision=precision, cache=settings.CACHE_DIR)


def in_order(project: Project) -> NDArray[np.int64]:
    """Every image's id: those that vote first, then in the random order in which the label queue offers them."""
    rows = id_arrays.read_table(project.images.all(), "pk", "shuffle")
    votes = np.isin(rows[:, 0], id_arrays.read(project.images.filter(origin__in=VOTING)))
    return np.asarray(rows[np.lexsort((rows[:, 1], ~votes)), 0])


def _read(encoding: Encoding, patch_size: int, image: Image) -> Frame | str:
    """The pixels, or why there are none."""
    try:
        data = pictures.read(image.sha256)
        return encoder_input.pixels(data, patch_size, region=encoding.region, white=encoding.white_level)
    except FileNotFoundError:
        return "Its stored file is missing."
    except Exception as error:
        if outages.reason(error):
            raise
        return str(error)
