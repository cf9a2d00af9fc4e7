"""Gathers what the HTML report shows. The page is complete without its script."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple

from npuc.backend import Command
from npuc.ir import Function, Op, SourceOp, Value
from npuc.partition.records import Region
from npuc.report.html import graph_layout
from npuc.report.html.arena_map import arena_maps
from npuc.report.html.rendering import render
from npuc.wording import memory_title

if TYPE_CHECKING:
    from npuc.compilation import Compilation

_Data = Mapping[str, Any]

_SHORT_KINDS = {
    "AVERAGE_POOL_2D": "AvgPool",
    "BATCH_MATMUL": "MatMul",
    "CONCATENATION": "Concat",
    "CONV_2D": "Conv",
    "DEPTHWISE_CONV_2D": "Depthwise",
    "FULLY_CONNECTED": "Dense",
    "L2_NORMALIZATION": "L2Norm",
    "MAX_POOL_2D": "MaxPool",
    "RESIZE_BILINEAR": "Resize",
    "RESIZE_NEAREST_NEIGHBOR": "Resize",
    "STRIDED_SLICE": "Slice",
    "TRANSPOSE_CONV": "Deconv",
    "UNIDIRECTIONAL_SEQUENCE_LSTM": "LSTM",
}
_FLASH_PARTS = {
    "npu_constants_bytes": "NPU weights, scales and tables",
    "payload_bytes": "Command streams",
    "cpu_constants_bytes": "Constants of CPU operators",
}
_COLOURS = 4  # in the style sheet, for accelerators and for bounds; further bounds are grey


class Run(NamedTuple):
    """Consecutive commands that serve the same source operators."""

    anchor: str
    sources: tuple[SourceOp, ...]
    commands: list[Command]


def page(compilation: Compilation) -> str:
    report = compilation.report
    listings = [(region, list(_runs(region))) for region in compilation.regions]
    operators = _operators(compilation, listings)
    rows = list(operators.values())
    cycles_by_bound: Counter[str] = Counter()
    for row in rows:
        if row["bound"]:
            cycles_by_bound[row["bound"]] += row["cycles"]
    bounds = list(dict.fromkeys(["MACs", *compilation.target.memories, *cycles_by_bound]))
    return render(
        "report.html",
        report=report,
        operators=operators,
        rows=rows,
        places=Counter((row["colour"], row["place"]) for row in rows),
        most_cycles=max((row["cycles"] or 0 for row in rows), default=0) or 1,
        cycles_by_bound=cycles_by_bound.most_common(),
        bound_colours={bound: f"bound{min(index, _COLOURS)}" for index, bound in enumerate(bounds)},
        bound_titles={bound: _bound_title(bound, compilation) for bound in bounds},
        graphs=[(function, graph_layout.draw(function)) for function in _functions(compilation)],
        subgraphs={function: n for n, function in enumerate(compilation.source.functions)},
        layout=graph_layout,
        arena_maps=arena_maps(report["memory"], _makers(operators)),
        flash_parts=_flash_parts(report["flash"]),
        listings=listings,
        shape_text=_shape_text,
    )


def _functions(compilation: Compilation) -> list[Function]:
    main, *others = compilation.source.functions
    return [main, *(function for function in others if function.ops)]


def _operators(
    compilation: Compilation, listings: list[tuple[Region, list[Run]]]
) -> dict[Op, _Data]:
    """Each source operator's entry in the report, with what the page adds to it."""
    first_runs: dict[tuple[int, int], str] = {}
    for _, runs in listings:
        for run in runs:
            for source in run.sources:
                first_runs.setdefault((source.subgraph, source.position), run.anchor)
    accelerators = list(dict.fromkeys(region.backend for region in compilation.regions))

    ops = {s[:2]: op for f in compilation.source.functions for op in f.ops for s in op.sources}
    operators: dict[Op, _Data] = {}
    for entry in compilation.report["operators"]:
        key = entry["subgraph"], entry["position"]
        op = ops[key]
        if entry["on"] == "npu":
            colour = f"npu{accelerators.index(entry['backend']) % _COLOURS}"
            place = f"NPU ({entry['backend']})"
        else:
            colour, place = entry["on"], "CPU" if entry["on"] == "cpu" else "optimized away"
        operators[op] = entry | {
            "colour": colour,
            "place": place,
            "short_kind": _short_kind(op.kind),
            "shape": _shape_text(op.output) if op.outputs else "",
            "dtype": str(op.output.dtype) if op.outputs else "",
            "flash_bytes": _constant_bytes(op) if entry["on"] == "cpu" else entry["flash_bytes"],
            "bound_title": _bound_title(entry["bound"] or "", compilation),
            "commands": first_runs.get(key),
        }
    return operators


def _makers(operators: Mapping[Op, _Data]) -> dict[str, _Data]:
    """The operator that makes each tensor, by the tensor's name where that is its alone."""
    made = [(value.name, row) for op, row in operators.items() for value in op.outputs]
    counts = Counter(name for name, _ in made)
    return {name: row for name, row in made if counts[name] == 1}


def _bound_title(bound: str, compilation: Compilation) -> str:
    return memory_title(bound) if bound in compilation.target.memories else bound


def _runs(region: Region) -> Iterator[Run]:
    grouped = groupby(region.artifact.commands(), key=lambda command: command.sources)
    for number, (sources, commands) in enumerate(grouped):
        yield Run(f"{region.name}-{number}", sources, list(commands))


def _constant_bytes(op: Op) -> int:
    return sum(value.type.size_bytes for value in op.operands if value.data is not None)


def _flash_parts(flash: _Data) -> list[tuple[str, int]]:
    parts = [(title, flash[key]) for key, title in _FLASH_PARTS.items()]
    rest = max(0, flash["file_bytes"] - sum(size for _, size in parts))
    return [*parts, ("The file's own structure and names", rest)]


def _short_kind(kind: str) -> str:
    short = _SHORT_KINDS.get(kind) or kind.rpartition(":")[2].title().replace("_", "")
    return short if len(short) <= 10 else f"{short[:9]}…"


def _shape_text(value: Value) -> str:
    """A leading batch of one says nothing, and the boxes are small."""
    shape = value.shape[1:] if len(value.shape) > 1 and value.shape[0] == 1 else value.shape
    return "\N{MULTIPLICATION SIGN}".join(map(str, shape)) or "scalar"
