"""Django's validation errors, as refusals."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import FloatField, Model
from django.forms import BaseForm
from django.utils.text import capfirst

from station.errors import Refusal


@contextmanager
def refusing_invalid() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise Refusal(" ".join(error.messages)) from None


def validate(row: Model) -> None:
    with refusing_invalid():
        row.full_clean()
    for column in row._meta.fields:
        # NaN passes any minimum and maximum.
        if isinstance(column, FloatField) and math.isnan(getattr(row, column.name) or 0):
            raise Refusal(f"“{capfirst(column.verbose_name)}” must be a number.")


def cleaned_data(form: BaseForm) -> dict[str, Any]:
    if not form.is_valid():
        raise Refusal(" ".join(f"{name}: {' '.join(map(str, errors))}" for name, errors in form.errors.items()))
    return form.cleaned_data
