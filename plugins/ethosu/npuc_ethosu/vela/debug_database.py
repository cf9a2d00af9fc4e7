"""What `--enable-debug-db` writes: tables that lead from a command back to the model's operator."""

from __future__ import annotations

import csv
import io
import struct
from collections.abc import Iterator, Sequence
from xml.sax.saxutils import quoteattr

from npuc.compilation import Compilation
from npuc.ir import Op, SourceOp
from npuc.ir.attrs import Pool2DOptions
from npuc_ethosu.arch.artifact import StreamArtifact
from npuc_ethosu.arch.jobs import Job, KernelJob
from npuc_ethosu.arch.payload import parse_payload
from npuc_ethosu.arch.words import TWO_WORDS
from npuc_ethosu.ir.program import Kernel

_SIZES = "kernel_w", "kernel_h", "ofm_w", "ofm_h", "ofm_d"
# The codes that start a kernel operation or a DMA, in every generation.
_STARTS = frozenset([0x02, 0x03, 0x05, 0x06, 0x07, 0x10])
_FILTERED = "CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV"

_Table = list[Sequence[object]]


def debug_xml(compilation: Compilation, name: str) -> bytes:
    """Each table is CSV inside XML. Ids start at 1, and 0 refers to nothing."""
    ops = {op.sources[-1]: op for each in compilation.source.functions for op in each.ops}
    source_ids = {source: number for number, source in enumerate(ops, 1)}
    sources: _Table = [("id", "operator", *_SIZES, "ext_key")]
    sources += [(source_ids[s], s.kind, *_sizes(op), s.position) for s, op in ops.items()]
    optimised: _Table = [("id", "source_id", "operator", *_SIZES)]
    queue: _Table = [("offset", "cmdstream_id", "optimised_id", "scheduled_id")]
    streams: _Table = [("id",)]
    optimised_ids: dict[int, int] = {}  # the stripes of one kernel share a row

    def source_id(among: Sequence[SourceOp]) -> int:
        return next((source_ids[each] for each in among if each in source_ids), 0)

    for stream_id, region in enumerate(compilation.regions, 1):
        assert isinstance(region.artifact, StreamArtifact)
        streams.append((stream_id,))
        offsets = _start_offsets(parse_payload(region.artifact.payload).stream)
        for offset, kernel in zip(offsets, _kernels(region.artifact.jobs), strict=True):
            if kernel and id(kernel) not in optimised_ids:
                number = optimised_ids[id(kernel)] = len(optimised)
                window, ofm = kernel.window, kernel.ofm.shape
                sizes = window.width, window.height, ofm.width, ofm.height, ofm.depth
                operation = kernel.operation.value
                optimised.append((number, source_id(kernel.sources), operation, *sizes))
            queue.append((offset, stream_id, optimised_ids.get(id(kernel), 0), len(queue)))
    tables = {"source": sources, "optimised": optimised, "queue": queue, "cmdstream": streams}
    lines = [
        "<?xml version='1.0' encoding='UTF-8'?>",
        f"<debug source={quoteattr(_printable(name))}>",
        *(f'<table name="{key}">\n{_cdata(rows)}\n</table>' for key, rows in tables.items()),
        "</debug>\n",
    ]
    return "\n".join(lines).encode()


def _sizes(op: Op) -> tuple[int, ...]:
    kernel = 1, 1
    if isinstance(op.attrs, Pool2DOptions):
        pool = op.attrs_as(Pool2DOptions)
        kernel = pool.filter_width, pool.filter_height
    elif op.kind in _FILTERED:
        kernel = op.input(1).shape[2], op.input(1).shape[1]
    height, width, depth = (1, 1, 1, *(op.outputs[0].shape if op.outputs else ()))[-3:]
    return *kernel, width, height, depth


def _kernels(jobs: Sequence[Job]) -> Iterator[Kernel | None]:
    """What each starting command runs: None for a DMA."""
    for job in jobs:
        yield from (job.kernel.chain or [job.kernel]) if isinstance(job, KernelJob) else [None]


def _start_offsets(stream: bytes) -> Iterator[int]:
    words = enumerate(struct.iter_unpack("<H2x", stream))
    for index, (code,) in words:
        if code & TWO_WORDS:
            next(words)
        elif code in _STARTS:
            yield 4 * index


def _cdata(rows: _Table) -> str:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerows([_printable(x) if isinstance(x, str) else x for x in row] for row in rows)
    return "<![CDATA[\n" + text.getvalue().replace("]]>", "]]]]><![CDATA[>") + "]]>"


def _printable(text: str) -> str:
    """XML cannot hold control characters, even escaped."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
