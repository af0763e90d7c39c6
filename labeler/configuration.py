"""Reading the settings that take more than a look-up. A wrong one stops the program with a line that names it."""

import os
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
