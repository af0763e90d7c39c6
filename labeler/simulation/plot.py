"""A simulation's curves as an SVG file: wrong suggestions against labels spent, both on log scales."""

import math
from typing import Any

from django.template.loader import render_to_string

LEFT, RIGHT, TOP, BOTTOM = 70, 730, 80, 400
LOWEST_ERROR = 0.0001  # Zero is drawn here.


def draw(result: dict[str, Any], *, title: str) -> str:
    counts = [point["labels"] for point in result["curve"] + result["published"]]
    first, last = min(counts), max(*counts, 2 * min(counts))

    def across(labels: int) -> str:
        return f"{LEFT + (RIGHT - LEFT) * math.log(labels / first) / math.log(last / first):.1f}"

    def down(error: float) -> str:
        return f"{TOP + (BOTTOM - TOP) * math.log(max(error, LOWEST_ERROR)) / math.log(LOWEST_ERROR):.1f}"

    def line(curve: str, figure: str) -> str:
        return " ".join(f"{across(point['labels'])},{down(point[figure])}" for point in result[curve])

    round_counts = [digit * 10**power for power in range(7) for digit in (1, 2, 5)]
    error_names = {1: "100%", 0.1: "10%", 0.01: "1%", 0.001: "0.1%", LOWEST_ERROR: "≤ 0.01%"}
    context = {
        "title": title,
        "images": result["images"],
        "box": {"left": LEFT, "right": RIGHT, "top": TOP, "bottom": BOTTOM},
        "label_ticks": [(across(count), count) for count in round_counts if first <= count <= last],
        "error_ticks": [(down(error), name) for error, name in error_names.items()],
        "true": line("curve", "error"),
        "estimated": line("curve", "estimated_error"),
        "published": line("published", "error"),
    }
    return render_to_string("simulation.svg", context)
