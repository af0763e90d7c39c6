"""Forms that change stored settings, and never undo what somebody else has saved since the page was opened."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from typing import Any, cast

from django import forms
from django.db.models import Model
from django.http import QueryDict

from labeler.services.common import edits
from labeler.views.base import ProjectRequest
from labeler.views.forms import posted
from station.errors import Refusal

EXPECTED = "expected"


class Edit:
    """Has the form carry, in a hidden field, the values that `read` gave when the page was opened."""

    def __init__(self, request: ProjectRequest, form: forms.BaseForm, read: Callable[[], edits.Values]) -> None:
        self.project, self.form, self.read = request.project, form, read
        shown = edits.normalised(read())
        form.fields[EXPECTED] = forms.JSONField(initial=shown, required=False, widget=forms.HiddenInput)

    @classmethod
    def of_columns(cls, request: ProjectRequest, row: Callable[[], Model], names: Sequence[str]) -> "Edit":
        form = forms.Form(posted(request), initial=forms.model_to_dict(row(), names))
        form.fields = forms.fields_for_model(type(row()), list(names))
        return cls(request, form, lambda: edits.columns(row(), names))

    @contextmanager
    def saving(self, given: Mapping[str, Any] | None = None) -> Iterator[dict[str, Any]]:
        """Gives those of the valid form's values, or of `given`, that the person has changed."""
        typed = dict(self.form.cleaned_data)
        if not isinstance(expected := typed.pop(EXPECTED) or {}, dict):
            raise Refusal("This form is damaged. Reload the page.")
        values = typed if given is None else given
        try:
            with edits.merging(self.project, self.read, expected=expected, given=values) as edited:
                yield edited
        except edits.Conflict as conflict:
            # The form comes back with what they typed, and they have now seen the other value.
            self.form.data = copy(self.form.data)
            cast(QueryDict, self.form.data)[EXPECTED] = json.dumps(expected | edits.normalised(conflict.current))
            raise Refusal(f"{conflict} Do it again to replace that with yours.") from None


def as_shown(request: ProjectRequest, name: str) -> edits.Values:
    """What a form of one field held when its page was opened."""
    return {name: request.POST["shown"]} if "shown" in request.POST else {}
