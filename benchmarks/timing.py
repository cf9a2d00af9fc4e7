"""The time and memory of both compilers, each run as a command, one after another.

A child's peak memory starts at its parent's, so this runs before the benchmark imports npuc.
"""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from rows import model_path
from systems import System
from tables import geometric_mean, judged, table

VELA_GOALS = {"speed": "Performance", "size": "Size"}
_MIB = 1 << 20


class Usage(NamedTuple):
    cpu_seconds: float
    peak_bytes: int


def program(name: str) -> str:
    """A command of this environment."""
    return str(Path(sys.executable).with_name(name))


def announce(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\x1b[K{text}", end="\r", file=sys.stderr)


def compile_times(
    system: System,
    bounds: Mapping[str, float],
    models: Iterable[str],
    extras: Iterable[str],
    folder: Path,
    repeats: int,
) -> str:
    """Each goal in `bounds` is timed. The `extras` get a row, but do not count in the means."""
    ratios: dict[str, list[float]] = {goal: [] for goal in bounds}
    target = _target(system, folder)

    def row(name: str, counts: bool) -> list[str]:
        cells = [Path(name).stem]
        for goal in bounds:
            announce(f"timing {name} {goal}")
            ours, theirs = _both(
                model_path(name, folder), system, target, goal, folder / "timed", repeats
            )
            ratio = ours.cpu_seconds / theirs.cpu_seconds
            ratios[goal] += [ratio] * counts
            cells += [f"{ours.cpu_seconds:.2f}", f"{theirs.cpu_seconds:.2f}", f"{ratio:.2f}"]
            cells += [f"{usage.peak_bytes / _MIB:.0f}" for usage in (ours, theirs)]
        return cells

    rows, means = [row(name, True) for name in models], ["**geometric mean**"]
    for goal, found in ratios.items():
        means += ["", "", judged(geometric_mean(found), bounds[goal]), "", ""]
    header = [cell for g in bounds for cell in (f"`{g}`, s", "Vela", "ratio", "MiB", "Vela")]
    return table(["model", *header], [*rows, means, *(row(name, False) for name in extras)])


def _target(system: System, folder: Path) -> str:
    """As `System.target`, but by a command, which leaves npuc out of this process."""
    if system.bundled:
        return system.name
    command = [program("npuc"), "targets", system.accelerator, f"--vela-ini={system.ini}"]
    command += [f"--system-config={system.system_config}", f"--memory-mode={system.memory_mode}"]
    path = folder / f"{system.name}.yaml"
    path.write_bytes(subprocess.check_output(command))
    return str(path)


def _both(
    model: Path, system: System, target: str, goal: str, folder: Path, repeats: int
) -> tuple[Usage, Usage]:
    """In turns, and the quickest of each: other work on the machine only ever adds time."""
    ours = ["compile", model, "-t", target, "--optimize", goal, "-o", folder]
    theirs = [model, *system.vela_flags, f"--optimise={VELA_GOALS[goal]}"]
    theirs.append(f"--output-dir={folder}")
    turns = [(_timed("npuc", ours), _timed("vela", theirs)) for _ in range(repeats)]
    return min(turn[0] for turn in turns), min(turn[1] for turn in turns)


def _timed(name: str, arguments: Iterable[object]) -> Usage:
    command = [program(name), *map(str, arguments)]
    # An installed package has its bytecode on disk, so a checkout may keep its own too.
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment) as child:
        _, status, used = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise SystemExit(f"failed, so it cannot be timed: {' '.join(command)}")
    peak_bytes = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Usage(used.ru_utime + used.ru_stime, peak_bytes)
