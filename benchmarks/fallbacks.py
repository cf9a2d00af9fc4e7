"""The operators that each compiler leaves on the CPU."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from runs import Job, Runner
from tables import table


def fallbacks(runner: Runner, models: Sequence[str], system: str) -> str:
    """Models that both compilers put wholly on the NPU count, but get no row."""
    jobs = {model: [Job(name, model, system) for name in ("npuc", "vela")] for model in models}
    runner.run(job for both in jobs.values() for job in both)
    rows, totals, compared = [], [0, 0, 0, 0], 0
    for model, both in jobs.items():
        name, (ours, theirs) = Path(model).stem, (runner[job] for job in both)
        if ours is None or theirs is None:
            rows.append([name, "" if ours else "failed", "" if theirs else "failed", "", ""])
            continue
        counts = ours.cpu_operators, theirs.cpu_operators, ours.regions, theirs.regions
        compared += 1
        totals = [total + count for total, count in zip(totals, counts, strict=True)]
        if ours.cpu_operators or theirs.cpu_operators:
            rows.append([name, *map(str, counts)])
    rows.append([f"**the {compared} that both compile**", *(f"**{n}**" for n in totals)])
    return table(["model", "CPU operators", "Vela", "NPU regions", "Vela"], rows)
