"""Measure npuc beside Vela, and print the results as Markdown.

Both compile the same models in one run, and `npuc.inspection.inspect` measures what both wrote.
The exit status is 1 if npuc fails to compile or verify a model; a missed bound is only marked.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

from runs import VELA_GOALS, VELA_TARGETS, Compiled, Job, Runner, Usage

ROOT = Path(__file__).resolve().parents[1]
CORPUS = ROOT.parent / "shared" / "models"
BENCHMARK_SET = (
    "mlperf_kws",
    "mlperf_vww",
    "mlperf_resnet8",
    "person_detect",
    "yolo_fastest_face",
    "mobilenet_v2_224",
    "fomo_face",
    "ds_cnn_int16",
    "mobilenet_v1_025_128_uint8",
    "ssd_mobilenet_v3",
    "synthetic_unet",
)
TARGETS = ("ethos-u55-128", "ethos-u65-256", "ethos-u65-256-shared-sram")
SECTIONS = ("ratios", "verify", "estimator", "fallbacks")


@dataclass
class Results:
    pairs: dict[Job, tuple[Compiled, Compiled]] = field(default_factory=dict)
    verified: dict[Job, Usage] = field(default_factory=dict)
    one_input: dict[Job, Usage] = field(default_factory=dict)
    estimated: dict[Job, Compiled] = field(default_factory=dict)
    placed: dict[Job, tuple[Compiled, Compiled]] = field(default_factory=dict)

    def failures(self) -> Iterator[str]:
        compiles = {job: ours.usage for job, (ours, _) in (self.pairs | self.placed).items()}
        for job, usage in (compiles | self.verified).items():
            if usage.failure:
                yield f"{job.model.stem}, {job.target}, {job.goal}: {usage.failure}"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", type=Path, help="files or folders (default: those in ../shared)")
    add("-t", "--target", action="append", choices=VELA_TARGETS, metavar="TARGET")
    add("--goal", action="append", choices=VELA_GOALS)
    add("--section", action="append", choices=SECTIONS)
    add("--repeats", type=int, help="compiles for each time, of which the least counts (default 3)")
    add("--quick", action="store_true", help="the first target's ratios, reusing Vela's results")
    add(
        "-o", "--output", type=Path, default=ROOT / "build" / "bench", help="the folder to write to"
    )
    options = parser.parse_args()
    options.target = options.target or TARGETS[: 1 if options.quick else None]
    options.section = options.section or SECTIONS[: 1 if options.quick else None]
    options.goal = options.goal or ("size", "speed")
    options.repeats = max(options.repeats or (1 if options.quick else 3), 1)
    if options.models:
        options.corpus = options.models = [file for path in options.models for file in _files(path)]
    elif CORPUS.is_dir():
        options.corpus = _files(CORPUS)
        options.models = [CORPUS / f"{name}.tflite" for name in BENCHMARK_SET]
    else:
        parser.error(f"the benchmark's models are not in {CORPUS}; name your own files or folder")
    if not options.models:
        parser.error("there is no .tflite file in that folder")
    for model in options.models:
        if not model.is_file():
            parser.error(f"there is no file {model}")
    return options


def _files(path: Path) -> list[Path]:
    return sorted(path.glob("*.tflite")) if path.is_dir() else [path]


def run(options: argparse.Namespace) -> Results:
    runner, results = Runner(options.output, reuse_vela=options.quick), Results()
    timed = options.target[0], "speed"
    if {"ratios", "verify"} & set(options.section):
        for target, goal, model in product(options.target, options.goal, options.models):
            job, is_timed = Job(model, target, goal), (target, goal) == timed
            results.pairs[job] = runner.both(job, options.repeats if is_timed else 1)
            if "verify" in options.section:
                results.verified[job] = runner.verify(job)
                if is_timed:
                    results.one_input[job] = runner.verify(job, "--samples=1")
    if "estimator" in options.section:
        for target, goal, model in product(options.target, options.goal, options.corpus):
            results.estimated[Job(model, target, goal)] = runner.vela(Job(model, target, goal))
    if "fallbacks" in options.section:
        for model in options.corpus:
            results.placed[Job(model, *timed)] = runner.both(Job(model, *timed))
    return results


def report(results: Results, options: argparse.Namespace) -> Iterator[str]:
    """The Markdown, piece by piece. Plots go to the output folder."""
    import tables  # late, since these load npuc; see `runs.timed`
    from plot import plot

    if "ratios" in options.section:
        for target in options.target:
            yield from (tables.ratios(results.pairs, target, goal) for goal in options.goal)
            (options.output / f"{target}.svg").write_text(plot(results.pairs, target), "utf-8")
        if "speed" in options.goal:
            yield tables.compile_costs(results.pairs, options.target[0])
    if results.verified:
        exact = sum(usage.failure is None for usage in results.verified.values())
        yield tables.verification(results.one_input, results.pairs)
        yield f"{exact} of the {len(results.verified)} compiled files pass `npuc verify`.\n"
    if results.estimated:
        yield tables.agreement(results.estimated)
    if results.placed:
        yield tables.fallbacks(results.placed)


def main() -> int:
    options = parse_arguments()
    results = run(options)
    text = "\n".join(report(results, options))
    (options.output / "results.md").write_text(text, "utf-8")
    print(text)
    print(f"The tables and plots are in {options.output}", file=sys.stderr)
    failures = list(results.failures())
    for failure in failures:
        print(f"failed: {failure}", file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
