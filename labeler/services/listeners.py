"""The features that hear of decisions, in the order in which they are told. `actions` is the door that tells them."""

from labeler.models.defects import DefectBoxes, TagRejection
from labeler.models.label_files import GivenSplit
from labeler.models.labels import Label, Rejection, Skip
from labeler.models.suggestions import ImportedSuggestion
from labeler.models.tags import TagChange
from labeler.services.audits import audits, certificates
from labeler.services.defects import defect_rounds
from labeler.services.jobs import jobs
from labeler.services.label_files import given_splits, repeats
from labeler.services.labelling import current_labels, queue_updates, tags
from labeler.services.labelling.actions import Listener
from labeler.services.suggestions import junk
from labeler.services.unknowns import cluster_decisions

LISTENERS = (
    Listener((Label,), lambda _, image_ids: current_labels.settle(image_ids), current_labels.take_back),
    Listener((TagChange,), lambda _, image_ids: tags.settle(image_ids), tags.take_back),
    Listener(undone=given_splits.take_back),
    Listener((Label,), queue_updates.answer, queue_updates.take_back),
    Listener((Rejection,), queue_updates.add_rejected),
    Listener((Skip,), junk.withdraw),
    Listener(undone=repeats.take_over),
    Listener(undone=cluster_decisions.take_back),
    Listener(
        (Label, Skip), lambda action, _: audits.notice(action=action), lambda action: audits.notice(action=action)
    ),
    Listener((TagChange, TagRejection, DefectBoxes), lambda action, _: defect_rounds.check_soon(action.project)),
    Listener(
        (Label, Rejection, ImportedSuggestion, GivenSplit),
        lambda action, _: jobs.request_refresh(action.project),
        lambda action: jobs.request_refresh(action.project),
    ),
)

# `projects.renaming` tells these before a project or a class changes its name.
BEFORE_RENAMING = (certificates.keep,)
