"""Every feature through every interface, on small and large projects, as one table.

    make bench [ARGS="--label-studio PROGRAM"]

It takes about half an hour and 30 GB of disk. Each column's rows are kept in the cache.
"""

import argparse
import json
import subprocess
import sys

from benchmarks.support.datasets import CACHE
from benchmarks.tour import label_studio
from benchmarks.tour.frames import frames

SIZE = (704, 396)
COLUMNS = {"300": (300, *SIZE), "15,630": (15_630, *SIZE), "156,300": (156_300, *SIZE), "300 at 4K": (300, 3840, 2160)}
COMPARED, LARGEST = "15,630", "156,300"
PEER = "Label Studio"


def file_of(column):
    return CACHE / f"tour-rows-{column}.json"


def measure(column, peer_program):
    print(f"{column}:", flush=True)
    subprocess.run(
        [sys.executable, "-m", "benchmarks.tour.steps", *map(str, COLUMNS[column]), file_of(column)], check=True
    )
    if column != COMPARED:
        return
    file_of(PEER).unlink(missing_ok=True)
    if peer_program:
        rows = []
        for (feature, interface), seconds in label_studio.measure(peer_program, frames(*COLUMNS[column]), SIZE[0]):
            print(f"  {PEER}, {feature}: {seconds:.3f} s", flush=True)
            rows.append({"feature": feature, "interface": interface, "seconds": seconds})
        file_of(PEER).write_text(json.dumps(rows))


def rows_of(column):
    rows = json.loads(file_of(column).read_text()) if file_of(column).exists() else []
    return {(row["feature"], row["interface"]): row for row in rows}


def in_words(seconds):
    return f"{1000 * seconds:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def cell(row):
    if row is None:
        return ""
    return f"{in_words(row['seconds'])}, {row['mebibytes']:.0f}" if "seconds" in row else "failed"


def table():
    """Prints it. True if no step failed."""
    found = {column: rows_of(column) for column in (*COLUMNS, PEER)}
    lines = [["feature", "by", *COLUMNS, "growth", f"baseline at {COMPARED}"], ["---"] * (len(COLUMNS) + 4)]
    for key in dict.fromkeys(key for column in COLUMNS for key in found[column]):
        ours, larger, peer = (found[column].get(key, {}).get("seconds") for column in (COMPARED, LARGEST, PEER))
        baseline = peer or found[COMPARED].get(key, {}).get("baseline")
        growth = f"{larger / ours:.1f}x" if ours and larger else ""
        ratio = f"{in_words(baseline)}: **{baseline / ours:.1f}x**" if ours and baseline else ""
        lines.append([*key, *(cell(found[column].get(key)) for column in COLUMNS), growth, ratio])
    print(f"\nTime, and the busiest process's peak MiB. Growth is from {COMPARED} to {LARGEST}.\n")
    widths = [max(map(len, texts)) for texts in zip(*lines, strict=True)]
    for line in lines:
        print("|", " | ".join(map(str.ljust, line, widths)), "|")
    return not any("failed" in line for line in lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="*", choices=COLUMNS, default=COLUMNS, help="the others show their last run")
    parser.add_argument("--label-studio", metavar="PROGRAM", help="`label-studio`, of an environment of its own")
    options = parser.parse_args()
    CACHE.mkdir(exist_ok=True)
    for column in options.only:
        measure(column, options.label_studio)
    sys.exit(not table())


if __name__ == "__main__":
    main()
