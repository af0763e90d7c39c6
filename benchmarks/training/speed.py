"""How soon the tuned recipe reaches the published recipe's best test error of its first five epochs.

Both learn from the same labels and are tested after each epoch on groups held out. Decoding is timed; testing is not.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter, process_time

import numpy as np
import timm
import torch
from PIL import Image
from sklearn.model_selection import StratifiedGroupKFold
from torchvision.transforms import v2

from benchmarks.support import datasets
from labeler.training_options import PRESETS
from mlworker.ml.core.sampling import Examples
from mlworker.ml.training.networks import PRETRAINED, build_network
from mlworker.ml.training.presets import input_size, recipe_for
from mlworker.ml.training.training import Training, TrainingData
from station import decoder

PUBLISHED_EPOCHS = 5
TARGET_RATIO = 5


def size_of(file):
    with Image.open(file) as header:
        return header.size


def split(dataset):
    """Mill frames by clip. Tiles recur at several exposures, so those of a class and a size stay together."""
    files, classes = dataset.files, dataset.class_indexes
    if dataset.name.startswith("mill"):
        groups = [file.name.split("_frame_")[0] for file in files]
    else:
        groups = [f"{file.parent.name} {np.array(size_of(file)) // 16}" for file in files]
    rows = next(StratifiedGroupKFold(5, shuffle=True, random_state=0).split(files, classes, groups))
    return [([files[row] for row in side], classes[side]) for side in rows]


def published(train, class_count, epochs):
    """Plain torch: the whole network at 224 x 224, Adam 1e-4, batch 32. Yields a predictor after each epoch."""
    torch.manual_seed(0)
    network = timm.create_model(PRETRAINED["efficientnet_b0"], pretrained=True)
    network.reset_classifier(class_count)  # torch's own start. timm's is so large, for few classes, that it would lose.
    optimizer = torch.optim.Adam(network.parameters(), 1e-4)
    normalise = v2.Normalize(timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD)
    prepare = v2.Compose([v2.Resize((224, 224)), v2.ToImage(), v2.ToDtype(torch.float32, scale=True), normalise])

    def logits(files):
        return network(torch.stack([prepare(Image.open(file).convert("RGB")) for file in files]))

    for _ in range(epochs):
        network.train()
        for rows in torch.randperm(len(train[0])).split(32):
            targets = torch.from_numpy(train[1])[rows]
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(logits([train[0][row] for row in rows]), targets).backward()
            optimizer.step()
        network.eval()
        yield logits


def tuned(train, class_count, epochs):
    """The product's loop and default recipe, on labels alone."""
    size = input_size(*np.median([size_of(file) for file in train[0]], axis=0))

    def decode(files):
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            return np.stack(list(pool.map(lambda file: decoder.decode(file.read_bytes(), size=size), files)))

    recipe = recipe_for(PRESETS["tuned"] | {"preset": "tuned", "epochs": epochs}, label_count=len(train[0]))
    data = TrainingData(decode(train[0]).__getitem__, size, Examples(np.arange(len(train[0])), train[1]))
    training = Training(build_network(recipe, class_count), recipe, data)
    for _ in training.run():
        if training.step % recipe.steps_per_epoch == 0:
            yield lambda files: training.logits(decode(files))


def curve(name, epochs, test):
    """(seconds, CPU-seconds, test error) after each epoch."""
    spent, started = np.zeros(2), np.array([perf_counter(), process_time()])
    for number, predictor in enumerate(epochs, 1):
        spent += np.array([perf_counter(), process_time()]) - started
        with torch.no_grad():
            answers = torch.cat([predictor(test[0][at : at + 8]).argmax(dim=1) for at in range(0, len(test[0]), 8)])
        error = np.mean(answers.numpy() != test[1])
        print(f"  {name}, epoch {number}: {error:.2%} after {spent[0]:.0f} s ({spent[1]:.0f} CPU-s)", flush=True)
        yield (*spent, error)
        started = np.array([perf_counter(), process_time()])


def race(dataset, small):
    train, test = split(dataset)
    print(f"{dataset.name}: {len(train[0]):,} to train on, {len(test[0]):,} to test")
    ours = list(curve("tuned", tuned(train, len(dataset.classes), 1 if small else None), test))
    theirs = curve("published", published(train, len(dataset.classes), 1 if small else PUBLISHED_EPOCHS), test)
    seconds, cpu, error = min(theirs, key=lambda point: point[2])
    verdict = "the tuned recipe never got there"
    if reached := next((point for point in ours if point[2] <= error), None):
        verdict = f"tuned: {reached[0]:.0f} s, {seconds / reached[0]:.1f}x ({cpu / reached[1]:.1f}x in CPU time)"
    print(f"published: {error:.2%} after {seconds:.0f} s; {verdict}; target {TARGET_RATIO}x")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["mill", "magnetic-tile"])
    parser.add_argument("--frames", type=int, default=800, help="how many mill frames")
    parser.add_argument("--small", action="store_true", help="80 frames and one epoch, to see that it runs")
    options = parser.parse_args()
    if options.small:
        return race(datasets.tuning_frames().part(0, 80), small=True)
    if options.only != "magnetic-tile":
        race(datasets.mill_frames().part(0, options.frames), small=False)
    if options.only != "mill":
        race(datasets.public_set("magnetic-tile"), small=False)
    return None


if __name__ == "__main__":
    main()
