"""Faults at seeded moments, under labelling and real jobs, on a scratch installation.

    python -m benchmarks.crashes --setup default --seed 1 --faults 55 --save runs/
    python -m benchmarks.crashes --total runs/

The seed fixes the order and the length of the faults, but not how the processes interleave.
A disk is filled only for root on Linux, who can mount a small private one.
"""

import argparse
import json
import os
import signal
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import django

from tests.support.faults import disk
from tests.support.faults.plant import new_plant


def one_run(options):
    fillable = disk.restart_with_own_mounts()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Stopped."))  # So that the servers are stopped too.
    os.environ |= {"DJANGO_SETTINGS_MODULE": "labeler.settings", "PLUMBLINE_SILENCE_SECONDS": str(options.silence)}
    options.save.mkdir(parents=True, exist_ok=True)
    name = options.save / f"{options.setup}-{options.seed}"
    name.with_suffix(".log").unlink(missing_ok=True)
    with (
        name.with_suffix(".log").open("a") as log,
        tempfile.TemporaryDirectory(prefix="plumbline-frames-") as frames,
        disk.scratch_disk(fillable=fillable) as folder,
        new_plant(folder, team=options.setup == "team", log=log) as plant,
    ):
        os.environ |= plant.env
        django.setup()
        from tests.support.faults import trial

        wanted = {"seed": options.seed, "faults": options.faults, "training": not options.no_training}
        result = trial.run(plant, Path(frames), fillable=fillable, log=log, **wanted)
    name.with_suffix(".json").write_text(json.dumps(result, indent=2))
    return result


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
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--setup", choices=["default", "team"], default="default")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=55, help="at least so many, and each kind at least once")
    parser.add_argument("--silence", type=int, default=8, help="PLUMBLINE_SILENCE_SECONDS; a freeze outlasts it")
    parser.add_argument("--no-training", action="store_true")
    parser.add_argument("--save", type=Path, default=Path("data/crashes"), help="a folder for the result and the log")
    parser.add_argument("--total", type=Path, help="run nothing, and add up the results that this folder holds")
    options = parser.parse_args()
    results = [json.loads(f.read_text()) for f in options.total.glob("*.json")] if options.total else [one_run(options)]
    sys.exit(0 if results and report(results) else 1)


if __name__ == "__main__":
    main()
