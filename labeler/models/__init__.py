"""Every table, and the choices that their columns share. Constants are imported from their own modules."""

from labeler.models.archives import Attribution
from labeler.models.audits import Audit, Draw, FrozenSet
from labeler.models.defects import DefectBoxes, DefectMap, DefectSetup, StoredBag, TagRejection, TagSuggestion
from labeler.models.evaluations import Evaluation
from labeler.models.examples import Example
from labeler.models.images import Group, Image, Split, SplitTally
from labeler.models.imports import ImportNote, Upload, Watch, WatchedFile
from labeler.models.jobs import Job, Worker
from labeler.models.label_files import GivenSplit, ImportedNote, LabelImport, LabelUpload, RepeatedLabel
from labeler.models.labels import Action, ActionKind, Decision, Label, Origin, Rejection, Skip
from labeler.models.live import LiveFrame, LiveRules, Verdict
from labeler.models.logits import LogitRound
from labeler.models.maps import Map
from labeler.models.operations import Change, Installation, PasswordReset
from labeler.models.people import Invitation, Membership, Role, Token
from labeler.models.projects import ImageClass, Project
from labeler.models.queue import Lease, QueueItem, Reason
from labeler.models.releases import OperatingPoint, Release
from labeler.models.review import KeptLabel
from labeler.models.suggestions import Dispute, ImportedSuggestion, Snapshot, SuggestionBlock
from labeler.models.tags import Tag, TagChange, Tagging
from labeler.models.training import RetrainRule, TrainedModel
from labeler.models.unknowns import Cluster, Discovery, NoveltyCheck
from labeler.models.vectors import EmbeddingClaim, Encoding, Sketch, VectorChunk
