"""Compiles with npuc and with Vela, and measures what either wrote with the same code."""

from __future__ import annotations

import csv
import hashlib
import subprocess
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from rows import model_path
from systems import SYSTEMS
from timing import VELA_GOALS, announce, program

import npuc
from npuc.errors import NpucError
from npuc.inspection import inspect


class Job(NamedTuple):
    """`options` are arguments of `npuc.compile`, as pairs, or Vela's further flags."""

    compiler: str  # "npuc", "vela", or "precompiled" for a file that is only measured
    model: str
    system: str
    goal: str = "speed"
    options: tuple = ()
    verify: bool = False


class Figures(NamedTuple):
    """`own_cycles` is Vela's estimate for its output."""

    sram_bytes: int
    cycles: int
    file_bytes: int
    cpu_operators: int
    regions: int
    own_cycles: int = 0


class Runner:
    """Runs each job once, several at a time. Vela's files are kept from one run to the next."""

    def __init__(self, folder: Path, workers: int) -> None:
        self._folder, self._workers = folder, workers
        self._paths: dict[str, Path] = {}
        self._targets: dict[str, str] = {}
        self._results: dict[Job, Figures | str] = {}

    def run(self, jobs: Iterable[Job]) -> None:
        new = [job for job in dict.fromkeys(jobs) if job not in self._results]
        for job in new:
            if job.model not in self._paths:
                self._paths[job.model] = model_path(job.model, self._folder)
            if job.system not in self._targets:
                self._targets[job.system] = SYSTEMS[job.system].target(self._folder)
        work = [
            (job, self._paths[job.model], self._targets[job.system], self._folder) for job in new
        ]
        with ProcessPoolExecutor(self._workers) as pool:
            for number, (job, result) in enumerate(zip(new, pool.map(_run, work), strict=True), 1):
                announce(f"{number} of {len(new)}: {job.compiler} {job.model} {job.system}")
                self._results[job] = result

    def __getitem__(self, job: Job) -> Figures | None:
        """None if the job failed."""
        result = self._results[job]
        return result if isinstance(result, Figures) else None

    @property
    def failures(self) -> list[str]:
        """npuc's. Vela's show in the tables."""
        return [
            f"{job.model}, {job.system}, {job.goal} {dict(job.options) or ''}: {result}"
            for job, result in self._results.items()
            if job.compiler == "npuc" and isinstance(result, str)
        ]

    @property
    def verified(self) -> int:
        return sum(job.verify and self[job] is not None for job in self._results)


def _run(work: tuple[Job, Path, str, Path]) -> Figures | str:
    """The figures, or why there are none."""
    job, source, target, folder = work
    if job.compiler == "precompiled":
        return _measure(source, target)
    if job.compiler == "vela":
        return _run_vela(job, source, target, folder / f"vela-{version('ethos-u-vela')}")
    words = [job.goal, *(f"{name}={value}" for name, value in job.options)]
    path = folder / "npuc" / job.system / "-".join(words) / f"{source.stem}_npuc.tflite"
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        compilation = npuc.compile(source, target, optimize=job.goal, **dict(job.options))
        path.write_bytes((compilation.for_c or compilation).tflite)
        if job.verify and not (verification := npuc.verify(source, path, samples=1)):
            return str(verification)
    except NpucError as error:
        return str(error)
    if c := compilation.report.get("c"):  # a file cannot show its driver calls or its memories
        return _measure(path, target)._replace(sram_bytes=c["sram_bytes"], cycles=c["cycles"])
    return _measure(path, target)


def _run_vela(job: Job, source: Path, target: str, cache: Path) -> Figures | str:
    system = SYSTEMS[job.system]
    flags = [*system.vela_flags, f"--optimise={VELA_GOALS[job.goal]}", *filter(None, job.options)]
    given = source.read_bytes() + system.ini.read_bytes() + repr(flags).encode()
    folder = cache / job.system / f"{source.stem}-{hashlib.sha256(given).hexdigest()[:16]}"
    path, summaries = folder / f"{source.stem}_vela.tflite", "*_summary_*.csv"
    if not (path.exists() and any(folder.glob(summaries))):
        command = [program("vela"), str(source), *flags, f"--output-dir={folder}"]
        if status := subprocess.run(command, capture_output=True, check=False).returncode:
            return f"exit {status}"
    with next(folder.glob(summaries)).open(newline="") as file:
        own_cycles = round(float(next(csv.DictReader(file))["cycles_total"]))
    return _measure(path, target)._replace(own_cycles=own_cycles)


def _measure(path: Path, target: str) -> Figures:
    facts = inspect(path, target)
    return Figures(
        sram_bytes=facts["sram_bytes"],
        cycles=facts["cycles"] or 0,
        file_bytes=path.stat().st_size,
        cpu_operators=facts["cpu_operators"],
        regions=len(facts["regions"]),
    )
