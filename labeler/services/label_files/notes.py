"""An image's notes as a label file holds them."""

from collections import defaultdict
from typing import Any

from labeler.models.label_files import ImportedNote
from labeler.models.labels import Skip


def by_image(**which: Any) -> dict[int, str]:
    """Those from files, then those that people left when they were unsure, each on a new line."""
    notes = defaultdict(list)
    for kind in (ImportedNote, Skip):
        standing = kind.objects.filter(action__undone=None, **which).exclude(note="")
        for image_id, note in standing.order_by("image", "pk").values_list("image", "note"):
            notes[image_id].append(note)
    return {image_id: "\n".join(texts) for image_id, texts in notes.items()}
