from typing import Any

from labeler.management.base import ProjectCommand
from labeler.models import Project
from labeler.services.jobs import jobs
from labeler.services.overview import counts


class Command(ProjectCommand):
    help = "Refresh a project's suggestions now, and wait for them."

    def run(self, project: Project, options: dict[str, Any]) -> dict[str, Any]:
        return self.wait(jobs.enqueue(project=project, kind="suggest"))

    def describe(self, result: dict[str, Any]) -> str:
        if not result["label_count"]:
            return f"{result['suggested']:,} suggestions. A vote needs images that are both labelled and embedded."
        estimate = counts.Estimate(
            *(result[name] for name in ("suggested", "unfamiliar", "from_files", "estimated_error"))
        )
        lines = [f"{result['suggested']:,} suggestions from {result['label_count']:,} labels."]
        if estimate.suggested:
            lines.append(str(estimate))
        if result["disputed"]:
            lines.append(f"Disputed labels: {result['disputed']:,}.")
        return " ".join(lines)
