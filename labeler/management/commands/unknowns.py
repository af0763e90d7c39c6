from argparse import ArgumentParser
from typing import Any

from labeler.management.base import ProjectCommand
from labeler.models import Discovery, Project
from labeler.services.jobs import jobs
from labeler.services.projects import classes
from labeler.services.unknowns import cluster_decisions, clusters, unknowns
from labeler.wording import counted
from station.errors import Refusal

SHOWN = 3


class Command(ProjectCommand):
    help = "Find the unfamiliar images and cluster them. With --cluster, decide what one cluster is."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--method", choices=Discovery.Method.values, default=Discovery.Method.LINKAGE.value)
        parser.add_argument("--cluster", type=int, metavar="N", help="its number in the list")
        decision = parser.add_mutually_exclusive_group()
        decision.add_argument("--name", metavar="CLASS", help="make it a new class")
        decision.add_argument("--merge", metavar="CLASS", help="give it a known class")
        decision.add_argument("--junk", action="store_true", help="exclude it")
        decision.add_argument("--undo", action="store_true", help="take the decision on it back")

    def run(self, project: Project, options: dict[str, Any]) -> dict[str, Any]:
        number, name, known = options["cluster"], options["name"], options["merge"]
        if (number is not None) != (name is not None or known is not None or options["junk"] or options["undo"]):
            raise Refusal("--cluster goes with one of --name, --merge, --junk and --undo.")
        if number is None:
            self.wait(jobs.enqueue(project=project, kind="suggest"))
            self.wait(clusters.request_search(project=project, method=options["method"]))
            return unknowns.report(project)
        if options["undo"]:
            return cluster_decisions.undo(project=project, number=number) | {"undone": True}
        merge_into = None if known is None else classes.find(project, known)
        return cluster_decisions.decide(
            project=project, user=None, number=number, name=name, merge_into=merge_into, exclude=options["junk"]
        )

    def describe(self, result: dict[str, Any]) -> str:
        if "cluster" in result:
            done = f"labelled {result['label']}" if result["label"] else "excluded as junk"
            said = f"Cluster {result['cluster']}: {counted(result['images'], 'image')} {done}."
            return f"Undone. {said}" if result.get("undone") else said
        if result["score"] == Project.NoveltyScore.OFF:
            return "The check for unfamiliar images is off in this project's settings."
        if result["rule"] is None:
            return "Nothing can be called unfamiliar until ten embedded images have labels."
        lines = [f"{result['unfamiliar']:,} of {counted(result['scored'], 'unlabelled image')} are unfamiliar."]
        for cluster in result["clusters"]:
            paths = ", ".join(image["path"] for image in cluster["typical"][:SHOWN])
            lines.append(f"Cluster {cluster['number']}: {counted(cluster['size'], 'image')}, such as {paths}")
        if result["stray_count"]:
            lines.append(f"In no cluster: {result['stray_count']:,}.")
        if result["clusters"]:
            lines.append("Decide one with --cluster N and --name CLASS, --merge CLASS or --junk.")
        return "\n".join(lines)
