"""The time and memory of compiling each ONNX twin in ../shared, beside its TFLite original.

    python benchmarks/onnx_twins.py [--repeats N]

Each compile is a command of its own, start-up included. They run in turns, and the quickest of each
counts. The exit status is 1 if a twin takes over twice its original's CPU time, or 400 MiB.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from pathlib import Path

from tables import table
from timing import _timed

SHARED = Path(__file__).resolve().parents[2] / "shared"
STEMS = ("mlperf_kws", "mlperf_resnet8", "mlperf_vww")
MOST_RATIO, MOST_MIB = 2, 400


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=5)
    repeats = parser.parse_args().repeats
    if not SHARED.is_dir():
        sys.exit("this needs the models in ../shared")
    rows, is_met = [], True
    with tempfile.TemporaryDirectory() as folder:
        for stem in STEMS:
            paths = SHARED / f"frontends/{stem}_twin_qdq.onnx", SHARED / f"models/{stem}.tflite"
            commands = [["compile", path, "-t", "ethos-u55-128", "-o", folder] for path in paths]
            turns = [[_timed("npuc", command) for command in commands] for _ in range(repeats)]
            twin, original = map(min, zip(*turns, strict=True))
            ratio = twin.cpu_seconds / original.cpu_seconds
            is_met &= ratio <= MOST_RATIO and twin.peak_bytes < MOST_MIB << 20
            seconds = [f"{each:.2f}" for each in (twin.cpu_seconds, original.cpu_seconds, ratio)]
            rows.append([stem, *seconds, *(str(u.peak_bytes >> 20) for u in (twin, original))])
    print(table(["model", "ONNX, s", "TFLite, s", "ratio", "ONNX, MiB", "TFLite, MiB"], rows))
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
