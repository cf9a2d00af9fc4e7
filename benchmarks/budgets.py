"""Whether more SRAM is ever slower, on the generated networks."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, cycle

import numpy as np
from runs import Job, Runner
from tables import table

_BUDGETS = 7  # from the SRAM that size takes to twice what speed takes


def monotonicity(runner: Runner, models: Sequence[str], systems: Sequence[str]) -> str:
    """Every network in both goals on every system, and at a series of budgets on one of them."""
    ends = {
        (model, system): [Job("npuc", model, system, goal, (), True) for goal in ("size", "speed")]
        for model in models
        for system in systems
    }
    runner.run(job for jobs in ends.values() for job in jobs)
    figures = {key: found for key, jobs in ends.items() if all(found := [runner[j] for j in jobs])}
    series = {}
    for key in filter(figures.__contains__, zip(models, cycle(systems))):
        small, quick = (each.sram_bytes for each in figures[key])
        budgets = np.geomspace(small, 2 * max(small, quick), _BUDGETS).round().astype(int).tolist()
        series[key] = [Job("npuc", *key, options=(("sram", n),), verify=True) for n in budgets]
    runner.run(job for jobs in series.values() for job in jobs)

    lines = []
    for system in systems:
        goals = [b.cycles / a.cycles for (_, name), (a, b) in figures.items() if name == system]
        steps = []
        for key, jobs in series.items():
            cycles = [found.cycles for job in jobs if key[1] == system and (found := runner[job])]
            steps += [b / a for a, b in zip(accumulate(cycles, min), cycles[1:], strict=False)]
        cells = [str(len(goals)), f"{max(goals, default=0):.3f}"]
        lines.append([f"`{system}`", *cells, str(len(steps)), f"{max(steps, default=0):.3f}"])
    header = "networks", "worst `speed` / `size`", "larger budgets", "worst larger / smaller"
    return table(["system", *header], lines)
