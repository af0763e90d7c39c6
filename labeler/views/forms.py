"""How forms are drawn and checked."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.forms.renderers import TemplatesSetting
from django.http import HttpRequest
from django.utils.datastructures import MultiValueDict

from labeler import validation
from station.errors import Refusal


class Renderer(TemplatesSetting):
    form_template_name = "parts/form.html"


def posted(request: HttpRequest) -> Any:
    """What to bind a form to: nothing, unless the request sends one."""
    return request.POST if request.method == "POST" else None


def cleaned(form: forms.BaseForm) -> dict[str, Any]:
    """For a form that is not shown again with its errors."""
    if isinstance(form.files, MultiValueDict) and any(len(files) > 1 for _, files in form.files.lists()):
        raise Refusal("Choose one file.")  # The form would read only the last.
    return validation.cleaned_data(form)


@contextmanager
def refusals_shown_in(form: forms.BaseForm) -> Iterator[None]:
    """Keeps what the person typed when a service refuses it."""
    try:
        yield
    except Refusal as refusal:
        form.add_error(None, str(refusal))
