"""Faults at seeded moments, under labelling and real jobs, on a scratch installation.

    python -m benchmarks.crashes --setup default --seed 1 --faults 55 --save runs/
    python -m benchmarks.crashes --total runs/

The seed fixes the order and the length of the faults, but not how the processes interleave.
A disk is filled only for root on Linux, who can mount a small private one.
"""

import json
import sys
from collections import Counter, defaultdict
from pathlib import Path

from tests.support.faults.run import new_parser, one_run


def report(results):
    """Print the sums, and return whether all is well."""
    total, wrong = defaultdict(Counter), defaultdict(list)
    for result in results:
        for part in ("faults", "faults during a job", "counts"):
            total[part].update(result[part])
        for check, found in result["wrong"].items():
            wrong[check] += found
    print(f"{'fault':<36}{'times':>7}{'during a job':>14}")
    for name, times in sorted(total["faults"].items()):
        print(f"{name:<36}{times:>7}{total['faults during a job'][name] or '':>14}")
    print(f"{'all':<36}{total['faults'].total():>7}{total['faults during a job'].total():>14}\n")
    for name, count in total["counts"].items():
        print(f"{name:<36}{count:>7,}")
    print()
    for check, found in wrong.items():
        print(f"{check:<36}{len(found):>7}", *found[:3], sep="\n    ")
    return not any(wrong.values())


def main():
    parser = new_parser(__doc__)
    parser.add_argument("--total", type=Path, help="run nothing, and add up the results that this folder holds")
    options = parser.parse_args()
    results = [json.loads(f.read_text()) for f in options.total.glob("*.json")] if options.total else [one_run(options)]
    sys.exit(0 if results and report(results) else 1)


if __name__ == "__main__":
    main()
