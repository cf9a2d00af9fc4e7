"""One model over several targets and SRAM budgets: which chip, and what does more SRAM buy?"""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any

from npuc.backend import Goal
from npuc.config.target import SRAM
from npuc.driver.compiler import compile
from npuc.errors import InputError, JobError
from npuc.importers import Model, as_module
from npuc.ir import Shape
from npuc.ir.cuts import Cut
from npuc.passes.cutting import with_cut
from npuc.target import Target, bundled_targets, load_target
from npuc.target.loading import shared_sram_target

__all__ = ["sweep"]

SCHEMA_VERSION = 1

_MOST_BUDGETS = 5
_FIGURES = ("sram_bytes", "arena_bytes", "flash_bytes", "cycles", "milliseconds", "cpu_operators")

_Point = dict[str, Any]
_Measure = Callable[[Goal, int | None], _Point]


def sweep(
    model: Model,
    targets: Sequence[str | os.PathLike[str]] = (),
    budgets: Sequence[int] = (),
    *,
    input_shapes: Mapping[str, Shape] | None = None,
    conservative: bool = False,
    stream_input: bool = False,
    cut_after: Sequence[str] = (),
    cut_before: Sequence[str] = (),
    channels_last: bool = False,
    progress: Callable[[str], None] = lambda text: None,
) -> dict[str, Any]:
    """Compile for each target and budget, and give the figures as JSON values.

    With no targets, it takes each bundled accelerator. With no budgets, it takes the least SRAM
    that will do, the SRAM that `speed` uses when free to, and round sizes between the two. Where
    the C has a schedule of its own, as with `stream_input`, the figures are the C's.
    """
    loaded = [load_target(target) for target in targets] or _accelerators()
    loaded = [with_cut(target, cut_after, cut_before) for target in loaded]
    cut = Cut(loaded[0].cut_after, loaded[0].cut_before)
    module = as_module(model, input_shapes, cut, channels_last or loaded[0].channels_last)

    def measure(number: int, target: Target, optimize: Goal, budget: int | None) -> _Point:
        job = f"for {optimize}" if budget is None else f"in {budget:,} bytes"
        progress(f"Target {number} of {len(loaded)}: compiling {target.name} {job}")
        point = {"optimize": optimize, "budget_bytes": budget}
        try:
            report = compile(
                module,
                target,
                optimize=optimize,
                sram=budget,
                input_shapes=input_shapes,
                conservative=conservative,
                stream_input=stream_input,
            ).report
        except JobError as error:
            return point | {"fits": False, "reason": str(error)} | dict.fromkeys(_FIGURES)
        summary = report["summary"] | report.get("c", {})
        return point | {"fits": True, "reason": None} | {key: summary[key] for key in _FIGURES}

    return {
        "schema_version": SCHEMA_VERSION,
        "model": module.name,
        "conservative": conservative,
        "stream_input": stream_input,
        "targets": [
            _line(target, cache(partial(measure, number, target)), budgets)
            for number, target in enumerate(loaded, start=1)
        ],
    }


def _line(target: Target, measure: _Measure, budgets: Sequence[int]) -> dict[str, Any]:
    points = list(_points(target, measure, budgets))
    worth_knowing = not budgets or not all(point["fits"] for point in points)
    return {
        "name": target.name,
        "clock": target.clock_hz,
        "arena_memory": target.layout.arena,
        "least_sram_bytes": _least(target, measure)["sram_bytes"] if worth_knowing else None,
        "points": points,
    }


def _accelerators() -> list[Target]:
    """Each bundled accelerator once, with its arena in SRAM so that their needs compare."""
    names = list(bundled_targets())
    plain = [name for name in names if not any(name.startswith(f"{other}-") for other in names)]
    targets = []
    for name in plain:
        try:
            targets.append(shared_sram_target(name))
        except InputError as error:  # One plugin's bad file must not stop the others.
            warnings.warn(f"{name} is left out: {error}", stacklevel=1)
    return [target for target in targets if len(target.backends) > 1]


def _least(target: Target, measure: _Measure) -> _Point:
    """SRAM that is only a cache can be done without, though `size` would not go so far."""
    if target.layout.cache == SRAM and (uncached := measure("speed", 0))["fits"]:
        return uncached
    return measure("size", None)


def _points(target: Target, measure: _Measure, budgets: Sequence[int]) -> Iterator[_Point]:
    if budgets:
        yield from (measure("speed", budget) for budget in sorted(set(budgets)))
        return
    least = _least(target, measure)
    yield least
    if least["fits"]:
        fastest = measure("speed", None)
        between = round_sizes(least["sram_bytes"], fastest["sram_bytes"] or 0)
        yield from (measure("speed", budget) for budget in between)
        yield fastest


def round_sizes(low: int, high: int) -> range:
    """A few multiples of a power of two, strictly between two sizes."""
    step = 1024
    while (high - low) // step >= _MOST_BUDGETS:
        step *= 2
    return range((low // step + 1) * step, high, step)
