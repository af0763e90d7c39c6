"""The file path within the address that a labelling tool gives an image."""

import re
from urllib.parse import quote, unquote

LOCAL_FILES = "/data/local-files/?d="
# Label Studio puts 8 hex digits before the name of an uploaded file.
UPLOADED = re.compile(r"(?:https?://[^/]+)?/data/upload/\d+/(?:[0-9a-f]{8}-)?(.+)")
URL = re.compile(r"(?:https?|file)://([^?#]*)")


def path_in(address: str) -> str:
    if LOCAL_FILES in address:
        return unquote(address.partition(LOCAL_FILES)[2])
    if found := UPLOADED.match(address) or URL.match(address):
        return unquote(found[1])
    return address


def local_file(path: str) -> str:
    return LOCAL_FILES + quote(path)
