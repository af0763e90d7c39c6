from typing import Any

from django import forms


class PercentField(forms.FloatField):
    """A person types 1, and the service gets 0.01."""

    def __init__(self, *, placeholder: str = "", **options: Any) -> None:
        super().__init__(min_value=0, max_value=100, **options)
        self.widget.attrs["placeholder"] = placeholder

    def clean(self, value: Any) -> float | None:
        typed = super().clean(value)
        return None if typed is None else round(float(typed) / 100, 10)
