from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings

from labeler.management.base import ProjectCommand
from labeler.models import Project
from labeler.services.embedding import vectors
from labeler.services.jobs import jobs
from labeler.services.label_files import truth
from labeler.simulation import plot, scratch
from station.errors import Refusal

ROW = "{:>8}{:>10}{:>18}{:>12}{:>19}"


class Command(ProjectCommand):
    help = "Play an annotator from a truth file on a scratch copy of a project, and count the wrong suggestions."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--truth", type=Path, required=True, help="a label file with the images' true classes")
        parser.add_argument("--budget", type=int, required=True, help="how many labels to spend")
        parser.add_argument("--audits", type=int, default=0, help="then audit the suggestions this many times over")
        parser.add_argument("--seed", type=int, default=0)
        parser.add_argument("--plot", type=Path, help="the SVG file (default: DATA_DIR/simulations/SLUG.svg)")

    def run(self, project: Project, options: dict[str, Any]) -> dict[str, Any]:
        if options["budget"] < 1 or options["audits"] < 0 or options["seed"] < 0:
            raise Refusal("The budget must be at least 1, and neither --audits nor --seed can be negative.")
        target: Path = options["plot"] or settings.DATA_DIR / "simulations" / f"{project.slug}.svg"
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.open("a").close()  # A plot that cannot be written is better refused before the wait.
            with options["truth"].open("rb") as file:
                known = truth.read(project=project, file=file, name=options["truth"].name).classes
        except OSError as error:
            raise Refusal(f"{error.filename}: {error.strerror}.") from None
        if vectors.embedded_count(project) < project.images.count():
            self.wait(jobs.enqueue(project=project, kind="embed"))
        encoding = vectors.active_encoding(project)
        embedded = set(vectors.embedded_ids(encoding).tolist()) if encoding else set()
        pairs = [pair for pair in known.items() if pair[0] in embedded]
        if len(pairs) < 2:
            raise Refusal(f"{options['truth'].name} must give a class to at least two of this project's images.")

        result = scratch.run(scratch.Scenario(project.pk, pairs, options["budget"], options["seed"], options["audits"]))
        target.write_text(plot.draw(result, bound=project.error_bound), encoding="utf-8")
        return {**result, "plot": str(target)}

    def describe(self, result: dict[str, Any]) -> str:
        ours = {point["labels"]: point for point in result["curve"]}
        published = {point["labels"]: point["error"] for point in result["published"]}
        lines = [ROW.format("labels", "wrong", "of the familiar", "estimated", "published recipe")]
        for count in sorted({*published, max(ours)}):
            shares = [
                *map(ours.get(count, {}).get, ("error", "familiar_error", "estimated_error")),
                published.get(count),
            ]
            lines.append(ROW.format(f"{count:,}", *("" if share is None else f"{share:.2%}" for share in shares)))
        for audit in result["audits"]:
            lines.append(
                f"The audit at {audit['bound']:.2%} {'passed' if audit['passed'] else 'failed'} after "
                f"{audit['decisions']:,} decisions in all: {audit['covered']:.1%} of the images have a label, and "
                f"{audit['certified_wrong']:,} of {audit['certified']:,} certified ones are wrong."
            )
        return "\n".join([*lines, f"The plot is in {result['plot']}."])
