"""Starting an import of images, and saying how it went. mlworker/handlers/import_images.py runs it."""

from typing import Any

from django.contrib.auth.models import User
from django.db.models import QuerySet

from labeler import paths
from labeler.models import Job, Project
from labeler.services.images import regrouping, sources, uploads
from labeler.services.jobs import jobs
from labeler.services.projects import white_level
from station.errors import Refusal

KIND = "import_images"
# The wording of each count of a result. Only `added` is shown when it is 0.
COUNTS = {
    "added": "added",
    "changed": "of them with a known path and new bytes",
    "duplicates": "of them copies of other images, and grouped with those",
    "known": "already here",
    "bad": "left out",
    "passed_over": "passed over, as they are not images",
    "labelled": "labelled by their folders",
    "suggested": "given a suggestion, as an export's labels.csv says that a model chose their folder",
    "in_no_class_folder": "in no class folder, so not labelled",
    "junk": "excluded as junk, so not labelled",
    "splits_refused": "kept in the split that they had",
}


def start(
    *,
    project: Project,
    user: User | None = None,
    location: str = "",
    upload: str = "",
    folder_labels: bool = False,
    add_classes: bool = False,
    every: int | None = None,
    per_second: float | None = None,
    zip_names: str = "utf-8",
) -> Job:
    """Import an upload, or a `location`, which only the server's administrator may be allowed to name."""
    if every is not None and per_second is not None:
        raise Refusal("Take every Nth frame of a video, or N a second, but not both.")
    if (every is not None and every < 1) or (per_second is not None and not 0 < per_second <= 10_000):
        raise Refusal("The rate at which to take a video's frames must be above 0, and at most 10,000 a second.")
    if upload and not uploads.waiting(project, upload).exists():
        raise Refusal("No files were uploaded under this key, or they have been imported already.")
    params = {
        **({"upload": upload} if upload else {"location": sources.checked_location(location)}),
        "folder_labels": folder_labels or add_classes,
        "add_classes": add_classes,
        "every": every,
        "per_second": per_second,
        "zip_names": zip_names,
    }
    return jobs.enqueue(project=project, kind=KIND, params=params, user=user)


def change_settings(*, project: Project, regroup: bool = False, **changes: Any) -> None:
    """Change `group_pattern`, `white_level` or both."""
    if "group_pattern" in changes:
        regrouping.set_pattern(project=project, pattern=changes["group_pattern"], regroup=regroup)
    if "white_level" in changes:
        white_level.fix(project=project, level=changes["white_level"])


def history(project: Project) -> QuerySet[Job]:
    return project.jobs.filter(kind=KIND).order_by("-pk")


def origin(job: Job) -> str:
    return paths.printable(job.params.get("location", "Uploaded files"))


def summary(result: dict[str, Any]) -> list[str]:
    """The result, a line at a time."""
    lines = [f"{result.get(name, 0):,} {text}" for name, text in COUNTS.items() if result.get(name) or name == "added"]
    if result.get("unknown_folders"):
        lines.append(f"These folders name no class: {', '.join(result['unknown_folders'])}")
    if result.get("groups_stopped_scoring"):
        lines.append(f"{result['groups_stopped_scoring']:,} groups reach across splits, so they score no model")
    if result.get("white_level") != result.get("white_level_before"):
        before = result["white_level_before"]
        change = f", up from {before}: earlier 16-bit images are darker now, and are embedded again" if before else ""
        lines.append(f"16-bit images show {result['white_level']} as white{change}")
    return lines
