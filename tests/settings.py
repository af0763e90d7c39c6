"""The product's settings, on a scratch data folder."""

import atexit
import os
import shutil
import tempfile

os.environ["PLUMBLINE_DATA_DIR"] = tempfile.mkdtemp(prefix="plumbline-tests-")
atexit.register(shutil.rmtree, os.environ["PLUMBLINE_DATA_DIR"], ignore_errors=True)
# Playwright runs an event loop in the tests' thread, which Django takes for async code.
os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "true"

from labeler.settings import *  # noqa: E402, F403
from labeler.settings import DATABASES  # noqa: E402

# The test database is the data folder's own, so `serve` and commands in other processes share it.
DATABASES["default"]["TEST"] = {"NAME": str(DATABASES["default"]["NAME"])}
ALLOWED_HOSTS = ["testserver"]
