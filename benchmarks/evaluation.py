"""What `npuc.evaluate` costs beyond a plain loop over `Session`.

    python benchmarks/evaluation.py [MODEL] [--samples N]

The times are CPU seconds on one core, loading included, and the least of some rounds that take
turns. Then one run on all cores is timed by the clock. The exit status is 1 if one core takes more
than 1.2 times as long as the loop.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import npuc
from npuc.runtime import Session

MOST_RATIO = 1.2
MODEL = Path(__file__).resolve().parents[2] / "shared/models/mlperf_resnet8.tflite"


def plain_loop(model: Path, archive: Path) -> float:
    session, data = Session(npuc.load(model)), np.load(archive)
    predictions = [session.invoke([sample])[0].argmax() for sample in data["input_0"]]
    return float(np.mean(predictions == data["labels"]))


def write_data(model: Path, number: int, folder: Path, archive: Path) -> None:
    main, random = npuc.load(model).main, np.random.default_rng(0)
    (value,), (scores,) = main.params, main.results
    low, high = value.dtype.limits
    samples = random.integers(low, high, (number, *value.shape), value.dtype.numpy, endpoint=True)
    labels = random.integers(scores.type.elements, size=number)
    np.savez(archive, input_0=samples, labels=labels)
    for index, (sample, label) in enumerate(zip(samples, labels, strict=True)):
        (folder / str(label)).mkdir(parents=True, exist_ok=True)
        np.save(folder / str(label) / f"{index}.npy", sample)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", nargs="?", type=Path, default=MODEL)
    parser.add_argument("--samples", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=2)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        model, folder, archive = given.model, Path(scratch, "data"), Path(scratch, "data.npz")
        write_data(model, given.samples, folder, archive)
        npuc.run(model)  # pays for the imports
        ways = {
            "plain loop": lambda: plain_loop(model, archive),
            ".npz": lambda: npuc.evaluate(model, archive, jobs=1).accuracy,
            "folder": lambda: npuc.evaluate(model, folder, jobs=1).accuracy,
        }
        seconds, accuracies = dict.fromkeys(ways, float("inf")), set()
        for name in [*ways] * given.rounds:
            start = time.process_time()
            accuracies.add(ways[name]())
            seconds[name] = min(seconds[name], time.process_time() - start)
        start = time.perf_counter()
        accuracies.add(npuc.evaluate(model, archive).accuracy)
        elapsed = time.perf_counter() - start
    assert len(accuracies) == 1, accuracies
    for name, taken in seconds.items():
        print(f"{name:<12}{taken:7.2f} s  {taken / seconds['plain loop']:.2f}x")
    print(f"{'all cores':<12}{elapsed:7.2f} s by the clock")
    return max(seconds.values()) > MOST_RATIO * seconds["plain loop"]


if __name__ == "__main__":
    sys.exit(main())
