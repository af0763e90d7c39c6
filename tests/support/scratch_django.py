"""For scripts: importing this module sets Django up on a scratch installation. Import it before any model."""

import os

import django

from tests.support import setups

setups.use_scratch_installation()
os.environ["DJANGO_SETTINGS_MODULE"] = "labeler.settings"
django.setup()
