from django import template

from labeler import wording

register = template.Library()
register.filter("percent", wording.percent)


@register.filter
def as_typed(share: float) -> str:
    """For a PercentField's input."""
    return f"{share * 100:g}"
