"""The benchmark's results as Markdown."""

from __future__ import annotations

import statistics
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from figures import Figures, measure
from runs import VELA_GOALS, Compiled, Job, Usage

Pairs = Mapping[Job, tuple[Compiled, Compiled]]  # npuc's result, then Vela's

_MIB = 1 << 20


class Column(NamedTuple):
    """A figure, with the bounds on the geometric mean and on the worst of its ratios to Vela."""

    title: str
    field: str
    mean: float | None = None
    worst: float | None = None


_COLUMNS = {
    "size": (
        Column("SRAM bytes", "sram_bytes", 0.70, 1.00),
        Column("cycles", "cycles", 1.25),
        Column("flash bytes", "flash_bytes"),
        Column("file bytes", "file_bytes", 1.15),
    ),
    "speed": (
        Column("cycles", "cycles", 0.90, 1.05),
        Column("SRAM bytes", "sram_bytes", 1.00),
        Column("flash bytes", "flash_bytes"),
        Column("file bytes", "file_bytes"),
    ),
}
_COMPILE_COLUMNS = (
    Column("CPU seconds", "cpu_seconds", 1.5, 3.0),
    Column("peak MiB", "peak_bytes"),
)


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---", *["---:"] * (len(header) - 1)], *rows]
    cells = ("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)
    return f"### {title}\n\n" + "\n".join(cells) + "\n"


def ratios(pairs: Pairs, target: str, goal: str) -> str:
    title = f"{target}: `--optimize {goal}` against Vela's `--optimise {VELA_GOALS[goal]}`"
    return _ratio_table(title, pairs, target, goal, _COLUMNS[goal])


def compile_costs(pairs: Pairs, target: str) -> str:
    return _ratio_table(f"{target}: compiling", pairs, target, "speed", _COMPILE_COLUMNS)


def _ratio_table(
    title: str, pairs: Pairs, target: str, goal: str, columns: Sequence[Column]
) -> str:
    rows: list[list[str]] = []
    quotients: list[list[float]] = [[] for _ in columns]
    for job, pair in pairs.items():
        if (job.target, job.goal) != (target, goal):
            continue
        ours, theirs = (measure(compiled, target) for compiled in pair)
        rows.append([job.model.stem])
        for column, found in zip(columns, quotients, strict=True):
            rows[-1] += [_figure(ours, column), _figure(theirs, column), ""]
            if ours and theirs and getattr(theirs, column.field):
                found.append(getattr(ours, column.field) / getattr(theirs, column.field))
                rows[-1][-1] = f"{found[-1]:.2f}"
    means, worsts = ["**geometric mean**"], ["**worst**"]
    for column, found in zip(columns, quotients, strict=True):
        mean = found and all(found) and statistics.geometric_mean(found)
        means += ["", "", _judged(mean or 0.0, column.mean) if found else ""]
        worsts += ["", "", _judged(max(found), column.worst) if found else ""]
    header = [cell for column in columns for cell in (column.title, "Vela", "ratio")]
    return table(title, ["model", *header], [*rows, means, worsts])


def _figure(figures: Figures | None, column: Column) -> str:
    if figures is None:
        return "failed"
    value = getattr(figures, column.field)
    if column.field == "peak_bytes":
        return f"{value / _MIB:.0f}"
    return f"{value:.2f}" if isinstance(value, float) else f"{value:,}"


def _judged(ratio: float, bound: float | None) -> str:
    if bound is None:
        return f"**{ratio:.2f}**"
    return f"**{ratio:.2f}** ({'within' if ratio <= bound else 'MISSES'} {bound:.2f})"


def verification(timings: Mapping[Job, Usage], pairs: Pairs) -> str:
    rows = []
    for job, usage in timings.items():
        ratio = usage.cpu_seconds / pairs[job][1].usage.cpu_seconds
        cells = f"{usage.cpu_seconds:.2f}", f"{ratio:.1f}", f"{usage.peak_bytes / _MIB:.0f}"
        rows.append([job.model.stem, *cells])
    header = "model", "CPU seconds", "times Vela's compile", "peak MiB"
    return table("`npuc verify` on one input", header, rows)


def agreement(compiled: Mapping[Job, Compiled]) -> str:
    """npuc's estimate over Vela's own, for the files that Vela wrote."""
    found: dict[str, dict[str, float]] = {}
    for job, result in compiled.items():
        figures = measure(result, job.target)
        if figures and result.own_cycles:
            setting = f"{job.target}, {VELA_GOALS[job.goal]}"
            found.setdefault(setting, {})[job.model.stem] = figures.cycles / result.own_cycles
    rows = []
    for setting, quotients in found.items():
        errors = {name: abs(quotient - 1) for name, quotient in quotients.items()}
        furthest = sorted(errors, key=errors.__getitem__, reverse=True)[:3]
        rows.append(
            [
                setting,
                str(len(errors)),
                f"{statistics.median(errors.values()):.1%}",
                str(sum(error > 0.3 for error in errors.values())),
                ", ".join(f"{name} {quotients[name]:.2f}" for name in furthest),
            ]
        )
    header = "Vela's setting", "models", "median difference", "beyond 30%", "furthest ratios"
    return table("npuc's cycle estimate against Vela's own, on Vela's files", header, rows)


def fallbacks(pairs: Pairs) -> str:
    """Models that both compilers put wholly on the NPU count, but get no row."""
    rows, totals, compared = [], [0, 0, 0, 0], 0
    for job, pair in pairs.items():
        ours, theirs = (measure(compiled, job.target) for compiled in pair)
        if ours is None or theirs is None:
            rows.append([job.model.stem, "" if ours else "failed", "" if theirs else "failed"])
            continue
        counts = ours.cpu_operators, theirs.cpu_operators, ours.regions, theirs.regions
        compared += 1
        totals = [total + count for total, count in zip(totals, counts, strict=True)]
        if ours.cpu_operators or theirs.cpu_operators:
            rows.append([job.model.stem, *map(str, counts)])
    rows.append([f"**the {compared} that both compile**", *(f"**{n}**" for n in totals)])
    header = "model", "CPU operators", "Vela", "NPU regions", "Vela"
    return table("Operators left on the CPU", header, rows)
