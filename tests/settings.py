"""The product's settings, on a scratch installation."""

import os

from tests.support import setups

setups.use_scratch_installation(synced=False)
# Playwright runs an event loop in the tests' thread, which Django takes for async code.
os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "true"
# Threads that spin while they wait would take a core from the tests that run beside these.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

from labeler.settings import *  # noqa: E402, F403

ALLOWED_HOSTS = ["testserver"]
