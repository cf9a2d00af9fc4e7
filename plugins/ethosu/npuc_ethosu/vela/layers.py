"""What `--verbose-performance` shows: a row for each of the model's operators."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any

from npuc.compilation import Compilation
from npuc.ir import SourceOp
from npuc_ethosu.arch.artifact import StreamArtifact
from npuc_ethosu.arch.jobs import KernelJob
from npuc_ethosu.vela.figures import Cycles
from npuc_ethosu.vela.summary import Summary

# Vela's columns, with their widths.
COLUMNS = {
    "Original Operator": 20,
    "NNG Operator": 20,
    "Target": 6,
    "Staging Usage": 13,
    "Peak% (Staging)": 16,
    "Op Cycles": 10,
    "Network% (cycles)": 17,
    "NPU": 10,
    "SRAM AC": 10,
    "DRAM AC": 10,
    "OnFlash AC": 10,
    "OffFlash AC": 11,
    "MAC Count": 10,
    "Network% (MAC)": 14,
    "Util% (MAC)": 12,
    "Name": 20,
}


def rows(summary: Summary) -> list[dict[str, Any]]:
    """An operator that is fused into another has no cycles, and one on the CPU has no figures."""
    compilation, figures = summary.compilation, summary.figures
    staging, operations = _staging_and_operations(compilation)
    peak, macs_per_cycle = max(staging.values(), default=0), int(summary.accelerator.split("_")[-1])
    found = []
    for source in dict.fromkeys(s for each in compilation.placements for s in each.op.sources):
        on_npu = source in figures.operator_macs
        cycles = figures.operator_cycles.get(source, Cycles())
        macs = figures.operator_macs.get(source, 0)
        values = (
            source.kind,
            "+".join(operations.get(source, ["none"])) if on_npu else "Passthrough",
            "NPU" if on_npu else "CPU",
            staging[source],
            _percent(staging[source], peak),
            cycles.total,
            _percent(cycles.total, figures.cycles.total),
            round(cycles.npu),
            *map(round, cycles.access.values()),
            macs,
            _percent(macs, figures.macs),
            _percent(macs, cycles.total * macs_per_cycle),
            source.name,
        )
        found.append(dict(zip(COLUMNS, values, strict=True)))
    return found


def table(rows: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    def cell(value: Any, width: int) -> str:
        return f"{value:{width}.2f}" if isinstance(value, float) else f"{value:{width}}"

    yield ""
    rule = {column: "-" * width for column, width in COLUMNS.items()}
    for row in {column: column for column in COLUMNS}, rule, *rows:
        yield " ".join(cell(row[column], width) for column, width in COLUMNS.items()).rstrip()


def _percent(part: int, whole: int) -> float:
    return 100 * part / whole if whole else 0.0


def _staging_and_operations(
    compilation: Compilation,
) -> tuple[Counter[SourceOp], dict[SourceOp, dict[str, None]]]:
    """The most SRAM in use while each operator runs, and the NPU's operations that it became."""
    changes = [0] * (compilation.report["memory"]["steps"] + 1)
    for buffer in compilation.buffers:
        for span in buffer.spans if buffer.memory == "sram" else ():
            changes[span.start] += span.high - span.low
            changes[span.end] -= span.high - span.low
    live_bytes = list(accumulate(changes))
    staging: Counter[SourceOp] = Counter()
    operations: dict[SourceOp, dict[str, None]] = {}
    for region in compilation.regions:
        assert isinstance(region.artifact, StreamArtifact)
        kernels = [job.kernel for job in region.artifact.jobs if isinstance(job, KernelJob)]
        for step, kernel in enumerate(kernels, start=region.steps[0]):
            for source in kernel.sources:
                staging[source] = max(staging[source], live_bytes[step])
                operations.setdefault(source, {})[kernel.operation.value] = None
    return staging, operations
