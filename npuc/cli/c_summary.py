"""What `compile` prints of the generated C, where that has figures of its own."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from npuc.cli.terminal import heading, table
from npuc.wording import count, duration, exact_size, memory_title

_Report = Mapping[str, Any]


def figures(report: _Report) -> list[str]:
    if "c" not in report:
        return []
    title = "The generated C (the figures above are the .tflite's)"
    return ["", heading(title), *table(list(_rows(report["c"])))]


def tflite_shortfall(report: _Report) -> str | None:
    over = " and ".join(map(memory_title, report.get("c", {}).get("tflite_overflows", ())))
    return f"only the C fits this target: the .tflite needs more {over}" if over else None


def with_all_settings(report: _Report) -> _Report:
    """The unconfirmed settings of either output."""
    settings = [*report["unconfirmed"], *report.get("c", {}).get("unconfirmed", ())]
    return {"unconfirmed": list({(s["backend"], s["name"]): s for s in settings}.values())}


def _rows(c: _Report) -> Iterator[tuple[str, str]]:
    if rows := c.get("input"):
        shape = f"{count(rows['rows'], 'row')} of {count(rows['row_bytes'], 'byte')}"
        how = "streamed" if rows["streamed"] else f"asked for at once, as {rows['reason']}"
        yield "Input", f"{shape}, {how}"
    weights = c.get("weights", {})
    for name, used in c["memories"].items():
        if used or name in weights:
            moved = f", of which weights are {weights[name]:,}" if name in weights else ""
            yield memory_title(name), exact_size(used) + moved
    if calls := c["driver_calls"]:
        time = duration(c["milliseconds"])
        yield "Cycles", f"{c['cycles']:,} estimated, {time}, in {count(calls, 'driver call')}"
