"""What `compile` prints: the report, at a glance."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from npuc.cli.terminal import heading, labelled, table
from npuc.wording import (
    count,
    duration,
    exact_size,
    frequency,
    memory_title,
    operator_number,
    printable,
    short_name,
    some,
    tally,
    target_title,
)

_Report = Mapping[str, Any]

_MOST_CAUSES = 12


def figures(report: _Report, more: Iterable[tuple[str, str]] = ()) -> list[str]:
    summary, target = report["summary"], report["target"]
    rows = [("Operators", operators(summary) + _removed(report))]
    rows += [*_accelerators(report), *_memories(report)]
    if summary["regions"]:
        time = f"{duration(summary['milliseconds'])} at {frequency(target['clock'])}"
        if any(op["subgraph"] and op["cycles"] for op in report["operators"]):
            time += ", with each subgraph run once"
        if summary["cpu_operators"]:
            time += ", not counting the CPU's operators"
        rows.append(("Cycles", f"{summary['cycles']:,} estimated, {time}"))
    title = f"{report['model']} for {target_title(target)}, optimized for {report['optimize']}"
    return [heading(title), *table([*rows, *more])]


def operators(summary: _Report) -> str:
    regions = f" in {count(summary['regions'], 'region')}" if summary["regions"] else ""
    return (
        f"{summary['npu_operators']:,} on the NPU{regions}, {summary['cpu_operators']:,} on the CPU"
    )


def fallbacks(report: _Report) -> list[str]:
    causes = report["fallbacks"]
    lines = ["", heading("Why operators fell back")] if causes else []
    for cause in causes[:_MOST_CAUSES]:
        kinds = tally(op["kind"] for op in cause["operators"])
        lines.append(printable(f"  {kinds} [{cause['backend']}: {cause['rule']}]"))
        lines += labelled("    Where: ", some([_mention(op) for op in cause["operators"]], 3))
        lines += labelled("    Why:   ", cause["reason"])
        lines += labelled("    Fix:   ", cause["remedy"]) if cause["remedy"] else []
    if len(causes) > _MOST_CAUSES:
        lines.append(f"  The report has {count(len(causes) - _MOST_CAUSES, 'more cause')}.")
    if cut := report.get("suggested_cut"):
        from npuc.ir.cuts import Cut

        lines.append(
            "  All of these lie at the model's ends. To do that part in your own code, add:"
        )
        lines.append(printable(f"    {Cut(**cut)}"))
    return lines


def unconfirmed(report: _Report) -> list[str]:
    """Of a compile's report, or of what `inspect` finds."""
    settings = report["unconfirmed"]
    if not settings:
        return []
    rows = [
        (each["name"], each["meaning"] + (" (the target allows it)" if each["allowed"] else ""))
        for each in settings
    ]
    lines = ["", heading("Hardware settings that nobody has been seen to run"), *table(rows)]
    if not all(each["allowed"] for each in settings):
        lines.append("  Compiling with --conservative does without them.")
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


def _removed(report: _Report) -> str:
    removed = sum(op["on"] == "removed" for op in report["operators"])
    return f", {removed:,} optimized away" if removed else ""


def _accelerators(report: _Report) -> Iterator[tuple[str, str]]:
    """Where there is a choice: what each one got, and by which rules others passed that on."""
    placed = [op for op in report["operators"] if op["on"] == "npu"]
    backends = dict.fromkeys(op["backend"] for op in placed)
    if len(backends) == 1 and not any(op["refusals"] for op in placed):
        return
    for backend in backends:
        ops = [op for op in placed if op["backend"] == backend]
        rules = dict.fromkeys(f"{r['backend']}: {r['rule']}" for op in ops for r in op["refusals"])
        passed_on = f" [{some(list(rules), 3)}]" if rules else ""
        yield f"  {backend}", tally(op["kind"] for op in ops) + passed_on


def _memories(report: _Report) -> Iterator[tuple[str, str]]:
    summary, layout = report["summary"], report["memory"]["layout"]
    memories = report["memory"]["memories"]
    for name, memory in memories.items():
        if not memory["used_bytes"] and name != "sram":
            continue
        text = _usage(memory)
        if name == layout["cache"]:
            text += ", as the NPU's cache"
        elif name == layout["arena"] == layout["constants"]:
            text += f", of which the arena is {summary['arena_bytes']:,}"
        yield memory_title(name), text
    if layout["constants"] != "flash":
        home = memory_title(layout["constants"])
        yield "Flash", f"{exact_size(summary['flash_bytes'])}, to be loaded into {home}"
    if summary["tflm_arena_bytes"]:
        text = f"{exact_size(summary['tflm_arena_bytes'])}, with TFLite Micro's own overhead"
        if unknown := report["tflm"]["unknown_kernels"]:
            text = f"at least {text}, but without the unknown needs of {some(unknown, 2)}"
        yield "TFLM arena", text + _tflm_excess(report)
        if state_bytes := report["tflm"]["planned_state_bytes"]:
            yield (
                "",
                f"it holds {count(state_bytes, 'byte')} of state, so no other model may share it",
            )


def _tflm_excess(report: _Report) -> str:
    from npuc.report.shortfall import tflm_excess_bytes

    excess = tflm_excess_bytes(report)
    return (
        f"; that is {count(excess, 'byte')} over the limit, so leave room for it" if excess else ""
    )


def _usage(memory: _Report) -> str:
    used, size = memory["used_bytes"], memory["size_bytes"]
    return exact_size(used) + (f", {used / size:.0%} of {count(size, 'byte')}" if size else "")


def _mention(op: _Report) -> str:
    return f"{operator_number(op)} {short_name(op['name'])}".rstrip()
