"""Gathers what the HTML report shows. The page is complete without its script."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from npuc.config.target import SRAM
from npuc.ir import Function, Op, SourceOp, Value
from npuc.report.html import advice, graph_layout
from npuc.report.html.arena_map import arena_maps
from npuc.report.html.ledger import ledger
from npuc.report.html.listing import Listing
from npuc.report.html.rendering import render
from npuc.report.owners import Owners
from npuc.report.shortfall import tflm_excess_bytes
from npuc.wording import memory_title

if TYPE_CHECKING:
    from npuc.compilation import Compilation

_Data = Mapping[str, Any]

_SHORT_KINDS = {
    "AVERAGE_POOL_2D": "AvgPool",
    "BATCH_MATMUL": "MatMul",
    "CONCATENATION": "Concat",
    "CONV_2D": "Conv",
    "CUSTOM:TOSA_AVERAGE_POOL": "AvgPool",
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


_BOUNDS = {
    "MACs": "The multiply-accumulate units are busy throughout. Only less arithmetic helps.",
    "output": "The output unit, which scales, activates and writes each result and does all "
    "elementwise work, takes longer than the MACs. Fewer output elements help.",
    "decoder": "Unpacking compressed weights takes longer than using them.",
}
_MEMORY_BOUND = "The NPU waits for this memory. That is a matter of its speed, not its size."
_GLUE = ("TRANSPOSE", "RESHAPE", "PAD")  # what importers put around an operator


class Node(NamedTuple):
    """An operator in the graph, and the source operator that it stands for or is part of."""

    anchor: str
    short_kind: str
    source: SourceOp | None


def page(compilation: Compilation, alternatives: Sequence[advice.Alternative] = ()) -> str:
    report, target = compilation.report, compilation.target
    listing, owners = Listing(compilation.regions), Owners(compilation.source)
    graphs = [(function, graph_layout.draw(function)) for function in _functions(compilation)]
    nodes = _nodes([function for function, drawing in graphs if drawing], owners)
    operators = _operators(compilation, listing, owners, nodes)
    rows = list(operators.values())
    cycles_by_bound: Counter[str] = Counter()
    for row in rows:
        if row["bound"]:
            cycles_by_bound[row["bound"]] += row["cycles"]
    bounds = list(dict.fromkeys(["MACs", *target.memories, *cycles_by_bound]))
    maps = {each.name: each for each in arena_maps(report["memory"], operators)}
    listed = {name: sum(s.peak_bytes for s in each.at_peak) for name, each in maps.items()}
    if compilation.sizes.get(SRAM):
        listed = {SRAM: 0} | listed
    settings = [*report["unconfirmed"], *report.get("c", {}).get("unconfirmed", ())]
    return render(
        "report.html",
        report=report,
        cautions=list(advice.cautions(compilation)),
        unconfirmed=list({each["name"]: each for each in settings}.values()),
        alternatives=alternatives,
        most_operators=advice.MOST_OPERATORS,
        operators=operators,
        rows=rows,
        has_loops=any(row["subgraph"] and row["cycles"] for row in rows),
        places=Counter((row["colour"], row["place"]) for row in rows),
        most_cycles=max((row["cycles"] or 0 for row in rows), default=0) or 1,
        cycles_by_bound=cycles_by_bound.most_common(),
        bound_colours={bound: f"bound{min(index, _COLOURS)}" for index, bound in enumerate(bounds)},
        bound_titles={bound: _bound_title(bound, compilation) for bound in bounds},
        bound_meanings=_BOUNDS | dict.fromkeys(target.memories, _MEMORY_BOUND),
        graphs=graphs,
        nodes=nodes,
        subgraphs={function: n for n, function in enumerate(compilation.source.functions)},
        layout=graph_layout,
        arena_maps=maps,
        ledgers={name: ledger(compilation, name, held) for name, held in listed.items()},
        tflm_excess_bytes=tflm_excess_bytes(report),
        c_arena_bytes=compilation.in_one_arena.arena_bytes,
        flash_parts=_flash_parts(report["flash"]),
        listings=listing.regions,
        shape_text=_shape_text,
    )


def _functions(compilation: Compilation) -> list[Function]:
    main, *others = compilation.source.functions
    return [main, *(function for function in others if function.ops)]


def _nodes(drawn: Sequence[Function], owners: Owners) -> dict[Op, Node]:
    ops = (op for function in drawn for op in function.ops)
    return {
        op: Node(
            f"node-{n}", _short_kind(op.kind), owners.worker(op.sources) if op.sources else None
        )
        for n, op in enumerate(ops)
    }


def _operators(
    compilation: Compilation, listing: Listing, owners: Owners, nodes: Mapping[Op, Node]
) -> dict[tuple[int, ...], _Data]:
    """Each source operator's entry in the report, with what the page adds, by its numbers."""
    accelerators = list(dict.fromkeys(region.backend for region in compilation.regions))
    glue_first = sorted(nodes, key=lambda op: op.kind not in _GLUE)
    anchors = {source: nodes[op].anchor for op in glue_first for source in op.sources}
    costs = (cost for region in compilation.regions for cost in region.artifact.costs)
    payers = {source: owners.worker(cost.sources) for cost in costs for source in cost.sources}
    operators: dict[tuple[int, ...], _Data] = {}
    entries = compilation.report["operators"]
    for entry, (source, op) in zip(entries, owners.ops.items(), strict=True):
        flash_bytes = entry["flash_bytes"] + entry["command_bytes"]
        if entry["on"] == "npu":
            colour = f"npu{accelerators.index(entry['backend']) % _COLOURS}"
            place = f"NPU ({entry['backend']})"
        elif entry["on"] == "cpu":
            colour, place, flash_bytes = "cpu", "CPU", owners.constant_bytes[source]
        else:
            colour, place = "removed", "optimized away"
        operators[source[:2]] = entry | {
            "colour": colour,
            "place": place,
            "short_kind": _short_kind(source.kind),
            "shape": _shape_text(op.output) if op.outputs else "",
            "all_flash_bytes": flash_bytes,
            "bound_title": _bound_title(entry["bound"] or "", compilation),
            "node": anchors.get(source),
            "counted_with": None if payers.get(source) == source else payers.get(source),
            "first_group": next(iter(listing.anchors.get(source[:2], ())), None),
            "commands": listing.counts.get(source[:2], 0),
        }
    return operators


def _bound_title(bound: str, compilation: Compilation) -> str:
    return memory_title(bound) if bound in compilation.target.memories else bound


def _flash_parts(flash: _Data) -> list[tuple[str, int]]:
    parts = [(title, flash[key]) for key, title in _FLASH_PARTS.items()]
    rest = max(0, flash["file_bytes"] - sum(size for _, size in parts))
    return [*parts, ("The file's own structure and names", rest)]


def _short_kind(kind: str) -> str:
    short = _SHORT_KINDS.get(kind) or kind.rpartition(":")[2].removeprefix("TOSA_")
    if short.isupper() and kind not in _SHORT_KINDS:
        short = short.title().replace("_", "")
    return short if len(short) <= 10 else f"{short[:9]}…"


def _shape_text(value: Value) -> str:
    """A leading batch of one says nothing, and the boxes are small."""
    shape = value.shape[1:] if len(value.shape) > 1 and value.shape[0] == 1 else value.shape
    return "\N{MULTIPLICATION SIGN}".join(map(str, shape)) or "scalar"
