import re

from django import template

register = template.Library()

# An underscore inside a word, as in not_aligned, is plain text already.
MARKUP = re.compile(r"[\\`*\[\]<>#|~&$:@]|(?<![^\W_])_|_(?![^\W_])")


@register.filter
def plain(text: object) -> str:
    """Users' text on one line, escaped so that Markdown shows it as it is."""
    return MARKUP.sub(r"\\\g<0>", " ".join(str(text).split()))
