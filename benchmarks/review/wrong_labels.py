"""With 5% of the labels flipped, how many of the flips are disputed first: in as many places as 7% of the labels."""

import sys

import numpy as np

from benchmarks.support import datasets, workbench
from labeler.services.labelling import actions
from labeler.services.suggestions import suggestions

FLIPPED, REVIEWED = 0.05, 0.07
MOST_LABELS = 5_000


def found_share(project, truth, seed):
    rng = np.random.default_rng(seed)
    given = {pk: truth[pk] for pk in rng.permutation(list(truth))[:MOST_LABELS].tolist()}
    flipped = list(given)[: round(FLIPPED * len(given))]
    for pk in flipped:
        given[pk] = int(rng.choice([each.pk for each in project.classes if each.pk != truth[pk]]))
    action = workbench.give_labels(project, given)
    workbench.refresh(project)
    queue = suggestions.current_snapshot(project).disputes.order_by("-doubt").values_list("label__image", flat=True)
    found = set(queue[: int(REVIEWED * len(given))]) & set(flipped)
    actions.undo(action=action)
    return len(found) / len(flipped)


def main():
    for name in sys.argv[1:] or ("neu", "magnetic-tile", "cnrpark", "mill"):
        dataset = datasets.mill_frames() if name == "mill" else datasets.public_set(name)
        project, truth = workbench.embedded_project(dataset)
        share = np.mean([found_share(project, truth, seed) for seed in range(3)])
        print(f"{dataset.name}: {share:.1%} of the flips (a random order finds 7%; target 80%)", flush=True)


if __name__ == "__main__":
    main()
