"""Line charts as SVG, for a page or a file. They use attributes alone, so they need no stylesheet."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

from django.utils.safestring import SafeString, mark_safe

COLOURS = ("#5b74e8", "#d97a0b", "#159a76", "#c2629a", "#8a8f9c")  # Each shows on white and on black.
DASHES = ("none", "7 3", "2 3", "9 3 2 3")
WIDTH, HEIGHT = 540, 260
LEFT, RIGHT, BOTTOM, ROW = 56, 20, 40, 18
LETTER_WIDTH = 6.6  # Roughly, for laying the legend out.


@dataclass(frozen=True)
class Series:
    name: str
    points: Sequence[tuple[float, float | None]]  # A point with no finite y is left out.


@dataclass(frozen=True)
class Axis:
    title: str
    percent: bool = False  # Values are shares: 0.01 shows as 1%.
    log: bool = False  # Values under `low` are drawn at it.
    low: float | None = None  # By default 0 or, on a log axis, the least value above 0.
    high: float | None = None
    whole: bool = False  # No tick between two whole numbers.

    def text(self, value: float) -> str:
        return f"{value * 100:,.6g}%" if self.percent else f"{value:,.8g}"

    def ticks(self, values: Sequence[float]) -> list[float]:
        high = max(values, default=1) if self.high is None else self.high
        if self.log:
            low = self.low or min((value for value in values if value > 0), default=1)
            first = math.floor(math.log10(low))
            last = max(first + 1, math.ceil(math.log10(max(high, low))))
            return [10.0**power for power in range(first, last + 1)]
        low = min([0, *values]) if self.low is None else self.low
        rough = max((high - low) / 5 if high > low else 0.2, 1 if self.whole else 0)
        unit = 10.0 ** math.floor(math.log10(rough))
        step = next(unit * times for times in (1, 2, 5, 10) if unit * times >= rough * 0.999)
        first = math.floor(low / step + 1e-9)
        return [round(n * step, 12) for n in range(first, max(first + 1, math.ceil(high / step - 1e-9)) + 1)]

    def scale(self, ticks: Sequence[float], start: float, end: float) -> Callable[[float], float]:
        """From a value to its coordinate in the picture."""
        transform: Callable[[float], float] = math.log if self.log else float
        low, high = ticks[0], ticks[-1]
        slope = (end - start) / (transform(high) - transform(low))
        return lambda value: round(start + slope * (transform(min(max(value, low), high)) - transform(low)), 1)


def line_chart(
    series: Sequence[Series], *, x: Axis, y: Axis, level: tuple[str, float] | None = None, for_file: bool = False
) -> SafeString:
    """`level` is a named horizontal line, such as a target. On a page the chart takes the text's colour."""
    lines = [
        [(at, value) for at, value in each.points if value is not None and math.isfinite(value)] for each in series
    ]
    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {WIDTH} {HEIGHT}", width="100%", role="img")
    svg.attrib |= {"font-size": "12", "font-family": "system-ui, sans-serif", "fill": "currentColor"}
    _add(svg, "title", f"{y.title} against {x.title}")
    if for_file:
        svg.attrib |= {"color": "#191a20", "width": str(2 * WIDTH)}
        _add(svg, "rect", width=WIDTH, height=HEIGHT, fill="white")

    top, floor = _legend(svg, series) if len(series) > 1 else 12, HEIGHT - BOTTOM
    x_ticks = x.ticks([at for line in lines for at, _ in line])
    y_ticks = y.ticks([value for line in lines for _, value in line] + ([level[1]] if level else []))
    across, up = x.scale(x_ticks, LEFT, WIDTH - RIGHT), y.scale(y_ticks, floor, top)

    frame = _add(svg, "g", opacity=0.75, text_anchor="middle")
    for tick in y_ticks:
        _add(frame, "path", d=f"M{LEFT} {up(tick)}H{WIDTH - RIGHT}", stroke="currentColor", opacity=0.18)
        _add(frame, "text", y.text(tick), x=LEFT - 6, y=up(tick) + 4, text_anchor="end")
    for tick in x_ticks:
        _add(frame, "text", x.text(tick), x=across(tick), y=floor + 16)
    _add(frame, "text", x.title, x=(LEFT + WIDTH - RIGHT) / 2, y=HEIGHT - 5)
    _add(frame, "text", y.title, transform=f"translate(11 {(top + floor) / 2}) rotate(-90)")
    if level:
        _add(frame, "path", d=f"M{LEFT} {up(level[1])}H{WIDTH - RIGHT}", stroke="currentColor", stroke_dasharray="4 4")
        _add(frame, "text", level[0], x=LEFT + 6, y=up(level[1]) - 5, text_anchor="start")

    for index, line in enumerate(lines):
        placed = list(dict.fromkeys((across(at), up(value)) for at, value in line))
        _add(svg, "polyline", points=" ".join(f"{left},{down}" for left, down in placed), **_pen(index))
        for left, down in placed[-1:]:
            _add(svg, "circle", cx=left, cy=down, r=3.5, fill=_pen(index)["stroke"])
    return mark_safe(tostring(svg, "unicode"))  # ElementTree has escaped every text.


def _legend(svg: Element, series: Sequence[Series]) -> int:
    """Returns where the plot may begin."""
    left, down = float(LEFT), 9
    for index, each in enumerate(series):
        width = 42 + LETTER_WIDTH * len(each.name)
        if left > LEFT and left + width > WIDTH:
            left, down = LEFT, down + ROW
        _add(svg, "path", d=f"M{left} {down}h22", **_pen(index))
        _add(svg, "text", each.name, x=left + 27, y=down + 4)
        left += width
    return down + ROW


def _pen(index: int) -> dict[str, str]:
    colour, dashes = COLOURS[index % len(COLOURS)], DASHES[index % len(DASHES)]
    return {"fill": "none", "stroke": colour, "stroke_width": "2", "stroke_dasharray": dashes}


def _add(parent: Element, tag: str, text: str | None = None, /, **attributes: Any) -> Element:
    child = SubElement(parent, tag, {name.replace("_", "-"): str(value) for name, value in attributes.items()})
    child.text = text
    return child
