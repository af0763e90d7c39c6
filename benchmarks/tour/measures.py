"""What is timed in the same way for Plumbline and for Label Studio."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

# The rows that both have, as (feature, interface).
IMPORT = ("import a folder", "command")
KEY = ("key to next frame, median", "page")
ANNOTATING = ("a label, with 8 annotators", "API")
GRID_FIRST = ("grid, first view", "page")
GRID_AGAIN = ("grid, seen before", "page")
EXPORT = ("export CSV", "API")

VIEWPORT = {"width": 1440, "height": 900}
KEYS = 30
ANNOTATORS = 8
ANNOTATING_SECONDS = 10
GRID_LOADS = 3

# Element Timing tells when a picture was presented, counting from the start of the navigation.
WATCH_PICTURES = """
    window.shown = [];
    new PerformanceObserver((list) => shown.push(...list.getEntries())).observe({ type: "element" });
    new MutationObserver(() => document.querySelectorAll("img:not([elementtiming])")
        .forEach((picture) => picture.setAttribute("elementtiming", "picture")))
        .observe(document, { subtree: true, childList: true });
"""
ALL_SHOWN = """(selector) => {
    const times = shown.filter((entry) => entry.element?.matches(selector) && entry.intersectionRect.height)
        .map((entry) => entry.renderTime || entry.loadTime);
    const last = Math.max(...times);
    return times.length >= 4 && performance.now() > last + 1000 && [last, times.length];
}"""


def grid_seconds(page, addresses, selector):
    """The median time until the last picture on screen is presented. The page must run `WATCH_PICTURES`."""
    loads = []
    for address in addresses:
        page.goto(address, wait_until="commit")
        time.sleep(1.5)  # Polling would slow the page.
        while not (load := page.evaluate(ALL_SHOWN, selector)):
            assert page.evaluate("performance.now()") < 60_000, f"no pictures came at {address}"
            time.sleep(0.5)
        loads.append(load)
    print(f"  (a grid with {loads[-1][1]} pictures on screen)")
    return np.median(loads, axis=0)[0] / 1000


def seconds_a_label(annotators):
    """Each annotator is a function that fetches one image and labels it, and is false when none is left."""

    def work(annotate):
        count = 0
        while time.perf_counter() < began + ANNOTATING_SECONDS and annotate():
            count += 1
        return count

    began = time.perf_counter()
    with ThreadPoolExecutor(len(annotators)) as pool:
        labels = sum(pool.map(work, annotators))
    return (time.perf_counter() - began) / labels
