"""Reading the settings that take more than a look-up. A wrong one stops the program with a line that names it."""

import os
import re
import sys
from urllib.parse import urlsplit


def required(name: str, *, by: str) -> str:
    return os.environ.get(f"PLUMBLINE_{name}") or sys.exit(f"PLUMBLINE_{by} is set, so set PLUMBLINE_{name} too.")


def bucket_options(url: str) -> dict[str, str]:
    parts = urlsplit(url)
    bucket, _, prefix = parts.path.strip("/").partition("/")
    if parts.scheme not in ("http", "https") or not parts.hostname or not bucket or "@" in parts.netloc:
        sys.exit("PLUMBLINE_STORAGE_URL must look like https://HOST/BUCKET or https://HOST/BUCKET/FOLDER.")
    return {"endpoint_url": f"{parts.scheme}://{parts.netloc}", "bucket_name": bucket, "location": prefix}


def public_address(url: str) -> tuple[str, str]:
    """The origin as a browser writes it, and its host."""
    if not url:
        return "", ""
    match = re.fullmatch(r"(https?)://([\w.-]+|\[[\da-f:]+\])(:\d+)?/?", url.lower(), re.ASCII)
    if not match:
        sys.exit("PLUMBLINE_PUBLIC_URL must look like https://plumbline.example.com, with no path.")
    scheme, host, port = match.groups("")
    return f"{scheme}://{host}{'' if port == {'http': ':80', 'https': ':443'}[scheme] else port}", host
