"""npuc's figures as ratios to Vela's, for the rows of `rows.py`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from rows import Row
from runs import Figures, Job, Runner
from tables import geometric_mean, judged, table

Pair = tuple[Figures | None, Figures | None]  # npuc's, then Vela's

# For each goal, what it minimises and then what that costs.
_FIELDS = {
    "size": {"sram_bytes": "SRAM", "cycles": "cycles", "file_bytes": "file"},
    "speed": {"cycles": "cycles", "sram_bytes": "SRAM", "file_bytes": "file"},
}


def jobs(row: Row) -> Iterator[Job]:
    for goal in row.goals:
        for model in row.models:
            yield from _jobs(row, model, goal)


def _jobs(row: Row, model: str, goal: str) -> list[Job]:
    options = tuple(row.options.items())
    ours = Job("npuc", row.sources.get(model, model), row.system, goal, options, verify=True)
    flags = row.vela_size_flags if goal == "size" else [""]
    return [ours, *(Job("vela", model, row.system, goal, (f,) if f else ()) for f in flags)]


def pair(runner: Runner, row: Row, model: str, goal: str) -> Pair:
    if goal not in row.goals:
        return None, None
    ours, *theirs = (runner[job] for job in _jobs(row, model, goal))
    return ours, min(filter(None, theirs), key=lambda each: each.sram_bytes, default=None)


def _ratio(found: Pair, field: str) -> float | None:
    """Cycles are the NPU's alone, so they do not compare if Vela leaves everything to the CPU."""
    ours, theirs = (figures and getattr(figures, field) for figures in found)
    return ours / theirs if ours is not None and theirs else None


def _means(runner: Runner, row: Row, goal: str) -> Iterator[str]:
    """For each field. The first has the worst model in brackets."""
    pairs = [pair(runner, row, model, goal) for model in row.models]
    for number, field in enumerate(_FIELDS[goal]):
        ratios = [r for found in pairs if (r := _ratio(found, field)) is not None]
        if not ratios:
            yield ""
            continue
        text = judged(geometric_mean(ratios), row.bounds.get((goal, field)))
        yield text.replace("*", "") if number else f"{text} ({max(ratios):.2f})"


def summary(runner: Runner, rows: Sequence[Row]) -> str:
    header = []
    for goal, fields in _FIELDS.items():
        first, *rest = fields.values()
        header += [f"`{goal}`: {first}", *rest]
    lines = ([row.title, *(c for g in _FIELDS for c in _means(runner, row, g))] for row in rows)
    return table(["system", *header], lines)


def by_model(runner: Runner, row: Row) -> str:
    """What each goal minimises in full, and the other of SRAM and cycles as a ratio."""
    header, lines = ["model"], [[Path(model).stem] for model in row.models]
    for goal in row.goals:
        (field, title), (other, other_title), _ = _FIELDS[goal].items()
        header += [f"`{goal}`: {title}", "Vela", "ratio", f"{other_title} ratio"]
        for line, model in zip(lines, row.models, strict=True):
            found = pair(runner, row, model, goal)
            line += [_whole(each, field) for each in found]
            line += [_printed(_ratio(found, name)) for name in (field, other)]
    return table(header, lines)


def across(runner: Runner, rows: Sequence[Row]) -> str:
    """Each model's ratios in what the goals minimise, with a column for each row."""

    def cell(row: Row, model: str) -> str:
        ratios = (_ratio(pair(runner, row, model, g), next(iter(f))) for g, f in _FIELDS.items())
        return " / ".join(map(_printed, ratios)) if model in row.models else ""

    lines = ([Path(model).stem, *(cell(row, model) for row in rows)] for model in rows[0].models)
    return table(["model", *(row.title for row in rows)], lines)


def _whole(figures: Figures | None, field: str) -> str:
    if figures is None:
        return "failed"
    return f"{getattr(figures, field):,}" if figures.regions or field != "cycles" else "on the CPU"


def _printed(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.2f}"
