"""An image's notes as one text, for a label file."""

from typing import Any

from labeler.models import ImportedNote, Skip


def by_image(**filters: Any) -> dict[int, str]:
    """Notes from files, then those that people left when they were unsure, each once and on a new line."""
    notes: dict[int, str] = {}
    for kind in (ImportedNote, Skip):
        active = kind.objects.active().filter(**filters).exclude(note="")
        for image_id, note in active.order_by("image", "pk").values_list("image", "note"):
            known = notes.get(image_id, "")
            if not known or holds(note, known):
                notes[image_id] = note
            elif not holds(known, note):
                notes[image_id] = f"{known}\n{note}"
    return notes


def holds(text: str, note: str) -> bool:
    return f"\n{note}\n" in f"\n{text}\n"
