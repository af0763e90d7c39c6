"""Names for a zip of class folders, such that every system unpacks it and every loader reads all of it."""

import re
import unicodedata
from io import BytesIO
from pathlib import PurePosixPath

from PIL import Image as Pillow

LOADED_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")  # ImageFolder passes over .jfif.
LONGEST_STEM = 180  # Bytes. File systems allow 255 for a name.
FORBIDDEN = re.compile(r'[\x00-\x1f\x7f<>:"/\\|?*]')
DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)
# Hugging Face reads these words, in lower case, as a file's split, and then drops the files that name no split.
SPLIT_WORD = re.compile(r"(?<![^-._ 0-9])(train(ing)?|val(id(ation)?)?|dev|test(ing)?|eval(uation)?)(?![^-._ 0-9])")


def portable(name: str) -> str:
    """Loaders pass over a name that starts with `.` or `__`."""
    name = FORBIDDEN.sub("_", unicodedata.normalize("NFC", name))
    name = name.encode()[:LONGEST_STEM].decode(errors="ignore").strip(" .")
    name = SPLIT_WORD.sub(lambda word: word[0].capitalize(), re.sub(r"^_+", "_", name))
    return f"_{name}" if not name or DEVICE.match(name) else name


class UniqueNames:
    """Hands out each name once, as a file system that ignores case sees it."""

    def __init__(self) -> None:
        self._uses: dict[str, int] = {}

    def folder(self, class_name: str) -> str:
        return self._unused(portable(class_name), "")

    def file(self, folder: str, path: str, data: bytes) -> str:
        name = PurePosixPath(path)
        if name.suffix.lower() in LOADED_SUFFIXES:
            return self._unused(f"{folder}/{portable(name.stem)}", name.suffix.lower())
        kind = (Pillow.open(BytesIO(data)).format or "").lower()
        return self._unused(f"{folder}/{portable(name.name)}", ".jpg" if kind in ("jpeg", "mpo") else f".{kind}")

    def _unused(self, stem: str, suffix: str) -> str:
        name, wanted = stem + suffix, (stem + suffix).casefold()
        while name.casefold() in self._uses:
            self._uses[wanted] += 1
            name = f"{stem}~{self._uses[wanted]}{suffix}"
        self._uses[name.casefold()] = 1
        return name
