"""How time and memory grow from 1,000 to 10,000 operators.

    python benchmarks/scaling.py [--target NAME] [--shapes chain fan alternating]

Each figure comes from a process of its own, after a small compile has paid for the imports. Time is
CPU time; the small graph's is the mean of ten compiles, so that a busy machine slows both sizes
alike. Memory is the process's peak resident size. The exit status is 1 if ten times the operators
cost more than 13 times as much.
"""

from __future__ import annotations

import argparse
import gc
import multiprocessing
import resource
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np

import npuc
from npuc.ir import DType, Function, Module, Op, Quantization, TensorType, Value, attrs
from npuc.ir.rewriter import constant, link
from npuc.partition import Partitioner
from npuc.partition.pins import apply_pins
from npuc.target import Pin, Target, load_target
from npuc.tflite import read_model, write_model

SIZES = (1_000, 10_000)
MOST_GROWTH = 13
SHAPES = ("chain", "fan", "alternating")
TYPE = TensorType((1, 4, 4, 8), DType.INT8, Quantization((0.05,), (0,)))


def model(shape: str, operators: int) -> bytes:
    """A chain of additions; one input read by all of them; or a chain whose odd links subtract."""
    random = np.random.default_rng(0)
    function = Function("main", [Value("input", TYPE)])
    values = list(function.params)
    for index in range(operators):
        kind = "SUB" if shape == "alternating" and index % 2 else "ADD"
        addend = constant(f"c{index}", random.integers(-9, 9, 8), DType.INT8, TYPE.quantization)
        inputs = (values[0 if shape == "fan" else -1], addend)
        values.append(Value(f"t{index}", TYPE))
        function.ops.append(link(Op(kind, inputs, (values[-1],), attrs.AddOptions())))
    function.results = values[1:] if shape == "fan" else values[-1:]
    return write_model(Module(shape, [function]))


def partition(data: bytes, target: Target) -> Callable[[], object]:
    module = read_model(data, "model")
    return lambda: Partitioner(module, target, apply_pins(module, target.placement)).partition()


def compile_whole(data: bytes, target: Target) -> Callable[[], object]:
    return lambda: npuc.compile(read_model(data, "model"), target).files()


JOBS = {"partition": partition, "compile": compile_whole}


def measure(job: str, shape: str, operators: int, target_name: str) -> tuple[float, float]:
    """Seconds and MiB."""
    gc.set_threshold(200_000)  # as the command line does
    target = load_target(target_name)
    if shape == "alternating":
        target = replace(target, placement=(Pin("SUB", None, "reference_cpu", None, shape),))
    JOBS[job](model(shape, 10), target)()
    work = JOBS[job](model(shape, operators), target)
    seconds = []
    for _ in range(max(SIZES) // operators):
        gc.collect()
        start = time.process_time()
        work()
        seconds.append(time.process_time() - start)
    unit = 1 << 20 if sys.platform == "darwin" else 1 << 10
    return statistics.mean(seconds), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit


def main() -> int:
    parser = argparse.ArgumentParser(description="Time and memory at 1,000 and 10,000 operators.")
    parser.add_argument("--target", default="ethos-u55-128")
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    arguments = parser.parse_args()
    print("| job | graph | 1,000: s | 10,000: s | ratio | 1,000: MiB | 10,000: MiB | ratio |")
    print("| --- | --- |" + " ---: |" * 6)
    worst = 0.0
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        for job, shape in ((job, shape) for job in arguments.jobs for shape in arguments.shapes):
            (few_s, few_mib), (many_s, many_mib) = (
                pool.submit(measure, job, shape, size, arguments.target).result() for size in SIZES
            )
            worst = max(worst, many_s / few_s, many_mib / few_mib)
            print(
                f"| {job} | {shape} | {few_s:.3f} | {many_s:.2f} | {many_s / few_s:.1f} "
                f"| {few_mib:.0f} | {many_mib:.0f} | {many_mib / few_mib:.1f} |",
                flush=True,
            )
    return int(worst > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
