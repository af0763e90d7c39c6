"""The kinds of background work. The kind `x` is run by `mlworker.handlers.x.run`."""

from dataclasses import dataclass

QUEUES = ("files", "suggest", "embed", "train")


@dataclass(frozen=True)
class Kind:
    title: str
    queue: str
    # Asking again while one waits adds nothing, and a project runs one at a time.
    merges: bool = False
    # Started by the app itself so often that the finished ones are not worth listing or keeping.
    routine: bool = False
    # Its params and result may name files and classes of images, so only admins see them.
    admin_only: bool = False


KINDS = {
    "import_images": Kind("Import images", "files", admin_only=True),
    "demo": Kind("Render the demo's frames", "files", merges=True),
    "watch": Kind("Watch a folder", "files", merges=True, routine=True, admin_only=True),
    "import_archive": Kind("Import a project archive", "files", admin_only=True),
    "delete_project": Kind("Delete the project", "files", merges=True, admin_only=True),
    "embed": Kind("Embed", "embed", merges=True),
    "embed_share": Kind("Embed, on a further worker", "embed", routine=True),
    "suggest": Kind("Refresh suggestions", "suggest", merges=True, routine=True),
    "pseudolabel": Kind("Choose suggestions to train on", "suggest", routine=True),
    "compare_encodings": Kind("Compare regions", "suggest", merges=True),
    "unknowns": Kind("Cluster the unfamiliar images", "suggest", merges=True),
    "map": Kind("Draw the map", "suggest", merges=True),
    "sketch": Kind("Prepare the search by likeness", "suggest", merges=True, routine=True),
    "certify": Kind("Label the certified images", "suggest"),
    "specialist": Kind("Train the specialist", "train", merges=True),
    "patches": Kind("Draw the defect maps", "train", merges=True, routine=True),
    "defects": Kind("Compare the learners of defects", "suggest", admin_only=True),
    "patch_model": Kind("Make a model of the patches", "train"),
    "train": Kind("Train a model", "train"),
    "evaluate": Kind("Score a model", "train", admin_only=True),
}
ROUTINE_KINDS = [name for name, kind in KINDS.items() if kind.routine]
