from argparse import ArgumentParser, BooleanOptionalAction
from typing import Any

from django import forms

from labeler.management.base import ProjectCommand
from labeler.models.projects import Project
from labeler.services import model_reports, training
from labeler.training_options import PRESETS, OptionsForm
from labeler.wording import percent

SHOWN = {"accuracy": "accuracy", "precision": "precision", "recall": "recall", "f1": "F1"}


class Command(ProjectCommand):
    help = "Train a model on the project's labels, and print its scores on the test images."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--preset", choices=PRESETS, default="tuned", help="fills in the options not given")
        for name, field in OptionsForm.base_fields.items():
            flag, about = f"--{name.replace('_', '-')}", str(field.help_text or field.label or "")
            if isinstance(field, forms.BooleanField):
                parser.add_argument(flag, action=BooleanOptionalAction, help=about)
            elif isinstance(field, forms.ChoiceField):
                many = "*" if isinstance(field, forms.MultipleChoiceField) else None
                parser.add_argument(flag, choices=dict(field.widget.choices), nargs=many, help=about)
            else:
                parser.add_argument(flag, metavar="N", help=about)

    def run(self, project: Project, options: dict[str, Any]) -> dict[str, Any]:
        chosen = {name: options[name] for name in OptionsForm.base_fields if options[name] is not None}
        return self.wait(training.start(project=project, preset=options["preset"], **chosen))

    def describe(self, result: dict[str, Any]) -> str:
        lines = [
            f"Model {result['model']}, from {result['labels']:,} labels and {result['suggestions']:,} suggestions; "
            f"epoch {result['best_epoch']} of {result['epochs']} was kept.",
            *training.warnings(result),
            *_scores(result["scores"]),
        ]
        if twin := result.get("labels_only_scores"):
            lines += ["", "Its labels-only twin:", *_scores(twin)]
        return "\n".join(lines)


def _scores(scores: dict[str, Any]) -> list[str]:
    if not scores["images"]:
        return ["No test image has a person's blind label yet, so it has no scores."]
    shares = ", ".join(f"{title} {percent(scores[name])}" for name, title in SHOWN.items())
    lines = [f"On {scores['images']:,} test images: {shares}."]
    if scores["bad_images"]:
        lines.append(f"Of {scores['bad_images']:,} bad images, {scores['escapes']:,} would pass.")
    return lines + model_reports.matrix_lines(scores)
