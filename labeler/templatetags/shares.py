from django import template

from labeler import wording

register = template.Library()
register.filter("percent", wording.percent)
