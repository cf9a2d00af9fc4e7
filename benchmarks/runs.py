"""Runs npuc and Vela as a user would, each in a process of its own, and times them."""

from __future__ import annotations

import csv
import hashlib
import json
import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

_U55 = "Ethos_U55_High_End_Embedded"
_U65 = "Ethos_U65_High_End"

# npuc's bundled targets, as Vela's accelerator, system configuration and memory mode.
VELA_TARGETS = {
    **{f"ethos-u55-{n}": (f"ethos-u55-{n}", _U55, "Shared_Sram") for n in (32, 64, 128, 256)},
    **{f"ethos-u65-{n}": (f"ethos-u65-{n}", _U65, "Dedicated_Sram") for n in (256, 512)},
    **{f"ethos-u65-{n}-shared-sram": (f"ethos-u65-{n}", _U65, "Shared_Sram") for n in (256, 512)},
}
VELA_GOALS = {"speed": "Performance", "size": "Size"}


class Usage(NamedTuple):
    """What a process took. `failure` is the last line that it printed, if it failed."""

    cpu_seconds: float
    peak_bytes: int
    failure: str | None


class Job(NamedTuple):
    model: Path
    target: str
    goal: str


class Compiled(NamedTuple):
    """`own_cycles` is Vela's estimate for its output."""

    path: Path
    usage: Usage
    own_cycles: int = 0


def timed(program: str, *arguments: object) -> Usage:
    """Run a program of this environment.

    A child's peak memory starts at its parent's, so this process has to stay small: it imports
    npuc only once the last child is done.
    """
    command = [str(Path(sys.executable).with_name(program)), *map(str, arguments)]
    # An installed package has its bytecode on disk, so a checkout may keep its own too.
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=environment
    ) as child:
        assert child.stdout is not None
        output = child.stdout.read().decode(errors="replace")
        _, status, used = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    last_line = output.strip().rpartition("\n")[2]
    failure = f"exit {child.returncode}: {last_line}" if child.returncode else None
    peak_bytes = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Usage(used.ru_utime + used.ru_stime, peak_bytes, failure)


def _quickest(usages: list[Usage]) -> Usage:
    """Other work on the machine only ever adds time."""
    return min(usages, key=lambda usage: (usage.failure is None, usage.cpu_seconds))


class Runner:
    """Compiles each job once. With `reuse_vela`, Vela's files and times may be an earlier run's."""

    def __init__(self, folder: Path, reuse_vela: bool) -> None:
        self._folder, self._reuse_vela = folder, reuse_vela
        self._done: dict[tuple[str, Job], Compiled] = {}

    def both(self, job: Job, repeats: int = 1) -> tuple[Compiled, Compiled]:
        return self.npuc(job, repeats), self.vela(job, repeats)

    def npuc(self, job: Job, repeats: int = 1) -> Compiled:
        if ("npuc", job) not in self._done:
            folder = self._folder / "npuc" / job.target / job.goal
            options = "-t", job.target, "--optimize", job.goal, "-o", folder
            _announce("npuc", job)
            usages = [timed("npuc", "compile", job.model, *options) for _ in range(repeats)]
            path = folder / f"{job.model.stem}_npuc.tflite"
            self._done["npuc", job] = Compiled(path, _quickest(usages))
        return self._done["npuc", job]

    def vela(self, job: Job, repeats: int = 1) -> Compiled:
        if ("vela", job) not in self._done:
            digest = hashlib.sha256(job.model.read_bytes()).hexdigest()[:16]
            folder = self._folder / f"vela-{version('ethos-u-vela')}" / job.target / job.goal
            folder /= f"{job.model.stem}-{digest}"
            record = folder / "usage.json"
            if not (self._reuse_vela and record.exists()):
                _announce("vela", job)
                usage = _quickest([_run_vela(job, folder) for _ in range(repeats)])
                folder.mkdir(parents=True, exist_ok=True)
                record.write_text(json.dumps(usage))
            usage = Usage(*json.loads(record.read_text()))
            path = folder / f"{job.model.stem}_vela.tflite"
            self._done["vela", job] = Compiled(path, usage, 0 if usage.failure else _total(folder))
        return self._done["vela", job]

    def verify(self, job: Job, *options: str) -> Usage:
        compiled = self.npuc(job)
        if compiled.usage.failure:
            return compiled.usage
        _announce("verify", job)
        return timed("npuc", "verify", job.model, compiled.path, *options)


def _run_vela(job: Job, folder: Path) -> Usage:
    accelerator, system, memory_mode = VELA_TARGETS[job.target]
    return timed(
        "vela",
        job.model,
        "--config=Arm/vela.ini",
        f"--accelerator-config={accelerator}",
        f"--system-config={system}",
        f"--memory-mode={memory_mode}",
        f"--optimise={VELA_GOALS[job.goal]}",
        f"--output-dir={folder}",
    )


def _total(folder: Path) -> int:
    with next(folder.glob("*_summary_*.csv")).open(newline="") as file:
        return round(float(next(csv.DictReader(file))["cycles_total"]))


def _announce(what: str, job: Job) -> None:
    if sys.stderr.isatty():
        print(f"\x1b[K{what} {job.model.stem} {job.target} {job.goal}", end="\r", file=sys.stderr)
