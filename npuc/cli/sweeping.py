"""`npuc sweep`."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import click

from npuc.cli import examples, options, summary
from npuc.cli.terminal import heading, say, show, status_line, table
from npuc.errors import InputError, JobError
from npuc.wording import duration, exact_size, frequency, memory_title, rounded_size

_Data = Mapping[str, Any]

_COLUMNS = ("Budget", "SRAM used", "Flash", "Cycles", "Time", "Change", "On the CPU")


def _read_deadline(context: click.Context, _: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    from npuc.config.units import parse_number

    if not (milliseconds := parse_number(text.lower().removesuffix("ms"))):
        raise click.BadParameter(f"{text!r} is not a time in milliseconds, such as 5 or 0.5ms.")
    return milliseconds


@click.command(epilog=examples.SWEEP)
@click.argument("model", type=options.FILE)
@click.option(
    "-t",
    "--target",
    "targets",
    multiple=True,
    metavar="TARGETS",
    shell_complete=options.complete_target,
    help="Names or YAML files, with commas.  [default: each bundled accelerator]",
)
@click.option(
    "--sram",
    "budgets",
    multiple=True,
    metavar="SIZES",
    help="Budgets, with commas.  [default: from the least that fits to the most that helps]",
)
@click.option(
    "--deadline",
    callback=_read_deadline,
    metavar="MS",
    help="Say what SRAM each target needs to run in this many milliseconds.",
)
@options.input_shape_option
@options.cut_after_option
@options.cut_before_option
@options.channels_last_option
@options.conservative_option
@options.stream_input_option
@options.folder_option
@options.json_option
@options.quiet_option
def sweep(
    model: Path,
    targets: tuple[str, ...],
    budgets: tuple[str, ...],
    deadline: float | None,
    input_shapes: dict[str, tuple[int, ...]],
    cut_after: tuple[str, ...],
    cut_before: tuple[str, ...],
    channels_last: bool,
    conservative: bool,
    stream_input: bool,
    folder: Path,
    as_json: bool,
) -> None:
    """Compare accelerators and SRAM budgets for one model.

    Prints a table, and writes it as JSON and as a plot.
    """
    from npuc import sweep as sweeping
    from npuc.outputs import write_files
    from npuc.report.html.sweep_plot import plot

    names = options.split_commas(targets)
    if grouped := re.search(r"(?<![\w.])\d{1,3}(,\d{3})+(?![\w.])", " ".join(budgets)):
        advice = "drop them if it is one budget, or give each a unit such as KiB"
        raise InputError(f"--sram: commas separate budgets, so {grouped[0]} is unclear; {advice}")
    sizes = [options.read_sram(text) for text in options.split_commas(budgets)]
    with status_line() as progress:
        result = sweeping.sweep(
            model,
            names,
            sizes,
            input_shapes=input_shapes,
            cut_after=cut_after,
            cut_before=cut_before,
            channels_last=channels_last,
            conservative=conservative,
            stream_input=stream_input,
            progress=progress,
        )
    points = [point for target in result["targets"] for point in target["points"]]
    if not any(point["fits"] for point in points):
        raise JobError(f"no target and budget will do: {points[-1]['reason']}")

    text = json.dumps(result, indent=2)
    files = {
        folder / f"{result['model']}.sweep.json": f"{text}\n".encode(),
        folder / f"{result['model']}.sweep.svg": plot(result, deadline).encode(),
    }
    write_files(files, inputs=[model, *map(Path, names)])
    if as_json:
        show(text)
    else:
        say(*_tables(result), *_verdicts(result, deadline), *summary.written(files, folder))


def _tables(result: _Data) -> Iterator[str]:
    """One table, so that the columns line up, with a title above each target's rows."""
    rows = [row for target in result["targets"] for row in _rows(target["points"])]
    header, *lines = table([_COLUMNS, *rows], align="<>>>>>>")
    yield heading(f"{result['model']}: estimated NPU time; Change is from the row above")
    if result["stream_input"]:
        yield "  Figures are those of the generated C, with its input streamed."
    yield header
    for target in result["targets"]:
        title = f"{target['name']} at {frequency(target['clock'])}"
        if target["arena_memory"] != "sram":
            title += f", with the arena in {memory_title(target['arena_memory'])}"
        if target["least_sram_bytes"] and not all(point["fits"] for point in target["points"]):
            title += f", needs at least {exact_size(target['least_sram_bytes'])}"
        yield heading(title)
        yield from lines[: len(target["points"])]
        del lines[: len(target["points"])]


def _rows(points: list[_Data]) -> Iterator[tuple[str, ...]]:
    previous = None
    for point in points:
        if point["budget_bytes"] is not None:
            budget = rounded_size(point["budget_bytes"])
        else:
            budget = "least" if point["optimize"] == "size" else "none"
        if not point["fits"]:
            yield budget, "does not fit", *[""] * (len(_COLUMNS) - 2)
            continue
        yield (
            budget,
            f"{point['sram_bytes']:,}",
            f"{point['flash_bytes']:,}",
            f"{point['cycles']:,}" if point["cycles"] else "-",
            duration(point["milliseconds"]) if point["cycles"] else "-",
            f"{point['cycles'] / previous - 1:+.1%}" if previous else "",
            str(point["cpu_operators"]),
        )
        previous = point["cycles"]


def _verdicts(result: _Data, deadline: float | None) -> list[str]:
    if deadline is None:
        return []
    rows = [(target["name"], _verdict(target, deadline)) for target in result["targets"]]
    return ["", heading(f"To run in {deadline:g} ms"), *table(rows)]


def _verdict(target: _Data, deadline: float) -> str:
    fitting = [point for point in target["points"] if point["fits"]]
    if not fitting:
        return "does not fit"
    if not any(point["cycles"] for point in fitting):
        return "unknown: nothing runs on an NPU, and the CPU's time is not estimated"
    timely = [point for point in fitting if point["milliseconds"] <= deadline]
    if not timely:
        return f"too slow: {duration(min(point['milliseconds'] for point in fitting))} at best"
    best = min(timely, key=lambda point: point["sram_bytes"])
    needs = f"{exact_size(best['sram_bytes'])} of SRAM"
    if target["arena_memory"] != "sram":
        needs += f" and {exact_size(best['arena_bytes'])} of {memory_title(target['arena_memory'])}"
    uncounted = ", but the CPU's operators are not counted" if best["cpu_operators"] else ""
    return f"{needs} will do{_flag(best)}{uncounted}"


def _flag(point: _Data) -> str:
    """What to tell `npuc compile` to get this point."""
    if point["budget_bytes"] is not None:
        return f", with --sram {point['budget_bytes']}"
    return ", with --optimize size" if point["optimize"] == "size" else ""
