"""The features that hear of decisions, in the order in which they are told. `actions` is the door that tells them."""

from labeler.models.defects import DefectBoxes, TagRejection
from labeler.models.labels import Label, Rejection, Skip
from labeler.models.tags import TagChange
from labeler.services import (
    audits,
    cluster_decisions,
    current_labels,
    defect_rounds,
    junk,
    queue_items,
    suggestions,
    tags,
)
from labeler.services.actions import Listener
from labeler.services.label_files import given_splits, repeats

LISTENERS = (
    Listener((Label,), lambda _, image_ids: current_labels.settle(image_ids), current_labels.take_back),
    Listener((TagChange,), lambda _, image_ids: tags.settle(image_ids), tags.take_back),
    Listener(undone=given_splits.take_back),
    Listener((Label,), queue_items.answer, queue_items.take_back),
    Listener((Rejection,), queue_items.add_rejected),
    Listener((Skip,), junk.withdraw),
    Listener(undone=repeats.take_over),
    Listener(undone=cluster_decisions.take_back),
    Listener(
        (Label, Skip), lambda action, _: audits.notice(action=action), lambda action: audits.notice(action=action)
    ),
    Listener((TagChange, TagRejection, DefectBoxes), lambda action, _: defect_rounds.notice(action.project)),
    Listener(
        (Label, Rejection),
        lambda action, _: suggestions.request_refresh(action.project),
        lambda action: suggestions.request_refresh(action.project),
    ),
)
