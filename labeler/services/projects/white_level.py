"""A project's one range for 16-bit images. With a range for each image, a dark frame would look like a bright one."""

from django.db import transaction

from labeler.models import Project
from labeler.services.common import change_log
from labeler.services.jobs import jobs
from station.decoder import FULL_RANGE
from station.errors import Refusal

CAMERA_LEVELS = (1023, 4095, 16383, FULL_RANGE)  # 10, 12, 14 and 16 bits.
LOWEST = 255


def cover(*, project: Project, peak: int) -> None:
    """Widen the range to the least that holds `peak`, unless the admin fixed it. Call it with the project locked."""
    project.refresh_from_db(fields=["white_level", "white_level_fixed"])
    if not project.white_level_fixed and (project.white_level is None or peak > project.white_level):
        project.white_level = next(level for level in CAMERA_LEVELS if level >= peak)
        project.save(update_fields=["white_level"])


@transaction.atomic
def fix(*, project: Project, level: int | None) -> None:
    """Hold the range at `level`: brighter values then show as white. With None, later files may widen it again."""
    if level is not None and not LOWEST <= level <= FULL_RANGE:
        raise Refusal(f"The white level is a number from {LOWEST} to {FULL_RANGE}, such as 4095 for a 12-bit camera.")
    project.refresh_from_db(fields=["white_level"])
    if level and project.white_level not in (None, level):
        jobs.ensure(project=project, kind="embed")
    project.white_level, project.white_level_fixed = level or project.white_level, level is not None
    change_log.save_settings(project, project, ["white_level", "white_level_fixed"])
