"""What `compile` prints: the report, at a glance."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from npuc.cli.terminal import heading, table
from npuc.wording import (
    count,
    duration,
    exact_size,
    frequency,
    memory_title,
    printable,
    some,
    tally,
)

_Report = Mapping[str, Any]

_MOST_CAUSES = 12


def figures(report: _Report) -> list[str]:
    summary, target = report["summary"], report["target"]
    rows = [("Operators", _operators(report))]
    rows += [
        (memory_title(name), _usage(memory))
        for name, memory in report["memory"]["memories"].items()
        if memory["used_bytes"] or name == "sram"
    ]
    if summary.get("tflm_arena_bytes"):
        arena = exact_size(summary["tflm_arena_bytes"])
        rows.append(("TFLM arena", f"{arena}, with TFLite Micro's own overhead"))
    if summary["regions"]:
        cycles = f"{summary['cycles']:,} estimated"
        time = f"{duration(summary['milliseconds'])} at {frequency(target['clock'])}"
        uncounted = ", not counting the CPU's operators" if summary["cpu_operators"] else ""
        rows.append(("Cycles", f"{cycles}, {time}{uncounted}"))
    title = f"{report['model']} for {target['name']}, optimized for {report['optimize']}"
    return [heading(title), *table(rows)]


def fallbacks(report: _Report) -> list[str]:
    causes = report["fallbacks"]
    lines = ["", heading("Why operators fell back")] if causes else []
    for cause in causes[:_MOST_CAUSES]:
        ops = cause["operators"]
        names = some([f"#{op['position']} {_short(op['name'])}" for op in ops], 3)
        lines.append(printable(f"  {tally(op['kind'] for op in ops)}: {names}"))
        lines.append(printable(f"    Why: {cause['reason']} [{cause['backend']}: {cause['rule']}]"))
        if cause["remedy"]:
            lines.append(printable(f"    Fix: {cause['remedy']}"))
    if len(causes) > _MOST_CAUSES:
        lines.append(f"  The report has {count(len(causes) - _MOST_CAUSES, 'more cause')}.")
    return lines


def left_on_cpu(report: _Report) -> str:
    kinds = tally(op["kind"] for op in report["operators"] if op["on"] == "cpu")
    return f"{count(report['summary']['cpu_operators'], 'operator')} on the CPU ({kinds})"


def written(paths: Iterable[Path], folder: Path) -> list[str]:
    """The files, with those in a subfolder counted as one line."""
    entries = Counter(path.relative_to(folder).parts[0] for path in paths)
    lines = [
        f"  {printable(str(folder / name))}" + (f"/ ({number} files)" if number > 1 else "")
        for name, number in entries.items()
    ]
    return ["", heading("Wrote"), *lines]


def _operators(report: _Report) -> str:
    summary = report["summary"]
    regions = f" in {count(summary['regions'], 'region')}" if summary["regions"] else ""
    removed = sum(op["on"] == "removed" for op in report["operators"])
    return (
        f"{summary['npu_operators']:,} on the NPU{regions}, {summary['cpu_operators']:,} on the CPU"
        + (f", {removed:,} optimized away" if removed else "")
    )


def _usage(memory: _Report) -> str:
    used, size = memory["used_bytes"], memory["size_bytes"]
    return exact_size(used) + (f", {used / size:.0%} of {count(size, 'byte')}" if size else "")


def _short(name: str) -> str:
    """Converters put the telling part of a long name at its end."""
    return name if len(name) <= 28 else f"...{name[-25:]}"
