from argparse import ArgumentParser
from typing import Any

from labeler.management.base import PlumblineCommand
from labeler.services.projects import projects


def fractions(text: str) -> list[float]:
    return [float(edge) for edge in text.split(",")]


class Command(PlumblineCommand):
    help = "Create a project."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("slug", help="a short name for addresses and commands: letters, digits, - and _")
        parser.add_argument("--classes", default=",".join(projects.DEFAULT_CLASSES), help="default: %(default)s")
        parser.add_argument("--pass-class", default="", help="the class of good images")
        parser.add_argument("--region", type=fractions, metavar="LEFT,TOP,RIGHT,BOTTOM", help="fractions of the frame")
        parser.add_argument("--name", default="", help="the name on screen")
        parser.add_argument("--backbone", help="a DINOv2 model's name, or its folder")

    def handle(self, *args: Any, **options: Any) -> None:
        project = projects.create_project(
            slug=options["slug"],
            class_names=options["classes"].split(","),
            name=options["name"],
            pass_class=options["pass_class"],
            region=options["region"],
            **({"backbone": options["backbone"]} if options["backbone"] else {}),
        )
        self.stdout.write(f"Created {project.slug}, with the classes {', '.join(map(str, project.classes))}.")
