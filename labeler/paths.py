"""What an image's path may be, and what it says about the file."""

import re
import unicodedata
from enum import Enum, auto

from station.errors import Refusal

LONGEST_PATH = 1_000
LITTER = {"__macosx", "@eadir", "$recycle.bin", "system volume information"}


class Kind(Enum):
    IMAGE = auto()
    VIDEO = auto()
    ZIP = auto()
    UNREAD = auto()  # A picture or an archive that somebody would miss, in a format that is not read.
    OTHER = auto()


SUFFIXES = {
    Kind.IMAGE: "jpg jpeg jpe jfif png bmp dib tif tiff webp",
    Kind.VIDEO: "mp4 m4v mov 3gp 3g2 f4v avi mkv webm mpg mpeg vob m2v ts m2t mts m2ts mxf wmv asf flv ogv y4m "
    "mjpeg mjpg h264 264 h265 265 hevc",
    Kind.ZIP: "zip",
    Kind.UNREAD: "gif heic heif avif jxl jp2 pgm ppm pbm dng cr2 cr3 nef arw dcm exr psd tar tgz 7z rar",
}
KIND_BY_SUFFIX = {suffix: kind for kind, suffixes in SUFFIXES.items() for suffix in suffixes.split()}


def clean(path: str) -> str:
    """The path as it is stored: relative, with forward slashes and composed accents."""
    parts = [part for part in unicodedata.normalize("NFC", path).replace("\\", "/").split("/") if part not in ("", ".")]
    cleaned = "/".join(parts)
    if not parts or ".." in parts:
        raise Refusal("Its path leads out of the folder." if parts else "It has no name.")
    if re.search(r"[\x00-\x1f\ud800-\udfff]", cleaned):
        raise Refusal("Its name is not UTF-8, or holds a control character. Rename it.")
    if len(cleaned.encode()) > LONGEST_PATH:  # PostgreSQL limits an index entry in bytes.
        raise Refusal(f"Its path is longer than {LONGEST_PATH:,} bytes.")
    return cleaned


def printable(path: str) -> str:
    """Any path, even one that `clean` refuses, as text that can be stored and shown."""
    return re.sub(r"[\x00-\x1f\ud800-\udfff]", "\N{REPLACEMENT CHARACTER}", path)[:LONGEST_PATH]


def is_litter(name: str) -> bool:
    """A file or folder that an operating system or a tool left behind."""
    return (name.startswith(".") and name not in (".", "..")) or name.casefold() in LITTER


def kind(path: str) -> Kind:
    parts = path.replace("\\", "/").split("/")
    _, dot, suffix = parts[-1].rpartition(".")
    if not dot or any(map(is_litter, parts)):
        return Kind.OTHER
    return KIND_BY_SUFFIX.get(suffix.strip().lower(), Kind.OTHER)


def sort_key(path: str) -> str:
    """Puts `frame_9` before `frame_10`."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), path)
