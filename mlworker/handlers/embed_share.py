"""Embed some of a project's images beside its embed job, which another worker runs."""

from time import monotonic
from typing import Any

from labeler.errors import Refusal
from labeler.models.vectors import Encoding
from labeler.services import embedding_shares, encodings, jobs, vectors
from labeler.services.attempts import Attempt
from mlworker.handlers import embed
from mlworker.ml.encoder import BackboneError, Encoder


def run(attempt: Attempt) -> dict[str, Any]:
    share = _Share(attempt)
    while share.may_go_on() and share.step():
        pass
    return {}


class _Share(embed.Embedding):
    """It only adds vectors to an encoding that the lead has begun."""

    def __init__(self, attempt: Attempt) -> None:
        super().__init__(attempt)
        self.turn_ends = monotonic() + embed.TURN_SECONDS

    def may_go_on(self) -> bool:
        others_wait = jobs.ready("embed").exclude(project=self.project)
        return embedding_shares.is_led(self.attempt.job) and not (monotonic() > self.turn_ends and others_wait.exists())

    def step(self) -> bool:
        self.project.refresh_from_db()
        begun = [each for each in encodings.usable(self.project) if each.version]
        encoding = next((each for each in begun if encodings.is_wanted(each, self.project)), None)
        if encoding is None or not len((plan := self.plan(encoding, embed.in_order(self.project))).image_ids):
            return False
        self.refreshed_at = vectors.count(encoding)
        self.embed(encoding, self.encoder_of(encoding), plan)
        return True

    def encoder_of(self, encoding: Encoding) -> Encoder:
        try:
            encoder = embed.cached_encoder(encoding.backbone, embed.precision_of(encoding))
        except BackboneError as error:
            raise Refusal(str(error)) from error
        if encoder.version != encoding.version:
            raise Refusal(f"This worker has other weights for {encoding.backbone} than the one that began the job.")
        return encoder

    def seek_help(self) -> None:
        pass
