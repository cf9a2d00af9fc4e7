"""`npuc inspect`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import click

from npuc.cli import examples, options, summary
from npuc.cli.terminal import complain, heading, show, show_json, status_line, table
from npuc.wording import count, duration, exact_size, printable, tally


@click.command(epilog=examples.INSPECT)
@click.argument("model", type=options.FILE)
@click.option(
    "-t",
    "--target",
    metavar="TARGET",
    shell_complete=options.complete_target,
    help="The board to estimate for and check against.  [default: the file's accelerator]",
)
@click.option("--listing", is_flag=True, help="Disassemble the command streams too.")
@options.input_shape_option
@options.json_option
@options.quiet_option
def inspect(
    model: Path,
    target: str | None,
    listing: bool,
    input_shapes: dict[str, tuple[int, ...]],
    as_json: bool,
) -> None:
    """Show what a model holds and needs.

    MODEL may be a source model, or one compiled by npuc or by the NPU vendor's own compiler.
    """
    from npuc import inspection

    with status_line() as progress:
        facts = inspection.inspect(
            model, target, listing=listing, input_shapes=input_shapes, progress=progress
        )
    if as_json:
        show_json(facts)
    else:
        kind = "a compiled model" if facts["compiled"] else "a source model"
        if facts["accelerators"]:
            kind = f"compiled for {' and '.join(facts['accelerators'])}"
        show(
            heading(f"{facts['model']}: {kind}"), *table(_rows(facts)), *summary.unconfirmed(facts)
        )
        for signature in facts["signatures"] if len(facts["signatures"]) > 1 else ():
            show("", heading(f"Signature {signature['key']!r}"), *table(_ports(signature)))
        if facts["if_compiled"]:
            title = f"If compiled for {facts['target']}"
            show("", heading(title), *table(_if_compiled(facts["if_compiled"])))
        for number, region in enumerate(facts["regions"] if listing else ()):
            show("", heading(f"Region {number}"), *map(printable, region["listing"]))
    for warning in facts["warnings"]:
        complain("warning", warning)


def _rows(facts: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    yield from _ports(facts)
    kinds = tally(Counter(facts["cpu_operator_kinds"]).elements(), most=30)
    operators = count(facts["cpu_operators"], "operator") + (kinds and f": {kinds}")
    if facts["compiled"]:
        yield "NPU", count(len(facts["regions"]), "region")
        yield "CPU", operators
        yield "Arena", exact_size(facts["arena_bytes"])
    else:
        yield "Graph", operators
        yield "Arena", f"{exact_size(facts['arena_bytes'])} at least, if run as it is"
    if facts["cache_bytes"]:
        yield "Dedicated SRAM", exact_size(facts["cache_bytes"])
    if facts["state_bytes"]:
        yield "State", exact_size(facts["state_bytes"])
    yield "Flash", exact_size(facts["flash_bytes"])
    if facts["milliseconds"] is not None:
        time = duration(facts["milliseconds"])
        board = f"with the clock and memories of {facts['target']}"
        yield "NPU cycles", f"{facts['cycles']:,} estimated, {time} {board}"


def _if_compiled(figures: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    yield "Operators", summary.operators(figures)
    yield "SRAM", exact_size(figures["sram_bytes"])
    yield "Flash", exact_size(figures["flash_bytes"])
    if figures["regions"]:
        yield "NPU cycles", f"{figures['cycles']:,} estimated, {duration(figures['milliseconds'])}"


def _ports(owner: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for side in ("input", "output"):
        for number, tensor in enumerate(owner[f"{side}s"]):
            yield f"{side}_{number}", _tensor(tensor)


def _tensor(tensor: Mapping[str, Any]) -> str:
    axes = ("?" if i in tensor["open_axes"] else str(n) for i, n in enumerate(tensor["shape"]))
    text = f"{tensor['dtype']} [{','.join(axes)}]"
    if tensor["scale"] is not None:
        text += f", scale {tensor['scale']:.7g}, zero point {tensor['zero_point']}"
    return f"{text}, named {tensor['name']!r}"
