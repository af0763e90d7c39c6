"""A model's verdicts on image files. Nothing here is stored: services.line.live does that."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from labeler import paths
from labeler.models.live import Verdict
from labeler.models.projects import Project
from labeler.models.training import TrainedModel
from labeler.services.common import parallel
from labeler.services.evaluation import model_novelty, releases
from labeler.services.evaluation.releases import Answering
from labeler.services.images import importing
from labeler.services.images.importing import NewFile
from labeler.services.training import trained_models
from station import imaging, verdicts
from station.errors import Refusal


class Seen(NamedTuple):
    probabilities: NDArray[np.float32]
    novelty: float | None


def answering(project: Project, *, classes_only: bool = False) -> Answering:
    """With `classes_only`, it makes no check for unfamiliar frames, which takes most of a verdict's time."""
    if found := releases.answering(project):
        if classes_only:
            found.model.novelty_file = ""
        return found
    raise Refusal(releases.why_none_answers(project))


def judge(answering: Answering, file: NewFile) -> Verdict:
    """An unsaved verdict. That of a file which cannot be read has no class, and says why."""
    return verdict_on(answering, file, _look_at_file(answering.model, file))


def judge_all(answering: Answering, files: Iterable[NewFile]) -> Iterator[tuple[NewFile, Verdict]]:
    """In order, on every core."""
    releases.load(answering.model)  # A model that cannot be loaded is no fault of any file.
    for file, found in parallel.pairs(partial(_look_at_file, answering.model), importing.in_batches(files)):
        yield file, verdict_on(answering, file, found)


def _look_at_file(model: TrainedModel, file: NewFile) -> Seen | str:
    return file.fault or look(model, frame_of(model, file))


def frame_of(model: TrainedModel, file: NewFile) -> imaging.Decoder:
    """A verdict speaks for the whole file, so one with a page that the model would not see gets none."""
    return imaging.Decoder(file.data, white=model.white_level, one_page=True)


def look(model: TrainedModel, frame: imaging.Decoder) -> Seen | str:
    """Or why the model cannot see the frame."""
    try:
        probabilities, check = trained_models.read_frame(model, frame).probabilities, model_novelty.check_of(model)
        return Seen(probabilities, check.novelty(frame, model.region) if check else None)
    except Refusal as refusal:
        return str(refusal)


def verdict_on(answering: Answering, file: NewFile, found: Seen | str) -> Verdict:
    project = answering.model.project
    verdict = Verdict(project=project, model=answering.model, trial=answering.trial, name=paths.printable(file.path))
    if isinstance(found, str):
        verdict.problem = found
    else:
        novelty = None if found.novelty is None else np.array([found.novelty], np.float32)
        decided = verdicts.decide(found.probabilities[None] @ answering.to_current_classes, novelty, answering.rule)
        verdict.image_class, verdict.confidence = project.classes[decided.likeliest[0]], float(decided.confidence[0])
        verdict.novelty, verdict.sure, verdict.passed = found.novelty, bool(decided.sure[0]), bool(decided.passed[0])
    return verdict
