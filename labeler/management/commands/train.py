from argparse import ArgumentParser, BooleanOptionalAction
from typing import Any

from django import forms
from django.db import transaction

from labeler.management import score_lines
from labeler.management.base import ProjectCommand
from labeler.models import Project
from labeler.services.training import retraining, training
from labeler.training_options import PRESETS, OptionsForm
from labeler.wording import counted


class Command(ProjectCommand):
    help = "Train a model on the project's labels, and print its scores on the test images."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--preset", choices=PRESETS, default="tuned", help="fills in the options not given")
        parser.add_argument(
            "--retrain-every", type=int, metavar="N", help="repeat this run after every N new labels; 0: no longer"
        )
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
        with transaction.atomic():
            job = training.start(project=project, preset=options["preset"], **chosen)
            if every := options["retrain_every"]:
                retraining.set_rule(project=project, every=every, **job.params)
            elif every == 0:
                retraining.stop(project=project)
        return self.wait(job)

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
    return [f"On {counted(scores['images'], 'test image')}:", *score_lines.figures(scores), *score_lines.matrix(scores)]
