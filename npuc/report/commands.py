"""The description of each region's commands: as JSON, and as a listing to read."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from npuc.backend import Command
from npuc.ir import SourceOp, Value
from npuc.partition.records import Pack, Region
from npuc.report.json_text import json_text

if TYPE_CHECKING:
    from npuc.compilation import Compilation

SCHEMA_VERSION = 1


def emit(compilation: Compilation) -> dict[str, bytes]:
    offsets = compilation.module.offsets
    described = [(region, region.artifact.commands()) for region in compilation.regions]
    document = {
        "schema_version": SCHEMA_VERSION,
        "model": compilation.name,
        "target": compilation.target.name,
        "regions": [_describe(region, commands, offsets) for region, commands in described],
    }
    lines = [line for region, commands in described for line in _list(region, commands, offsets)]
    listing = "\n".join(lines or ["No operator runs on an accelerator.\n"])
    return {
        f"{compilation.name}.commands.json": json_text(document, depth=2),
        f"{compilation.name}.commands.txt": listing.encode(errors="backslashreplace"),
    }


def _describe(
    region: Region, commands: Sequence[Command], offsets: Mapping[Value, int]
) -> dict[str, Any]:
    return {
        "name": region.name,
        "backend": region.backend,
        "cycles": region.artifact.cycles,
        "payload_bytes": len(region.artifact.payload),
        "inputs": [_tensor(value, offsets.get(value)) for value in region.inputs],
        "outputs": [_tensor(value, offsets[value]) for value in region.outputs],
        "packed_input": region.packs and _pack(region.packs[0]),
        "packed_output": region.packs and _pack(region.packs[1]),
        "commands": [
            {"text": text, "sources": [source[:2] for source in sources], **fields}
            for text, sources, fields in commands
        ],
    }


def _tensor(value: Value, offset: int | None) -> dict[str, Any]:
    return {"name": value.name, "type": str(value.dtype), "shape": value.shape, "offset": offset}


def _pack(pack: Pack) -> dict[str, Any]:
    members = [_tensor(value, offset) for value, offset in pack.members]
    return {"offset": pack.offset, "size_bytes": pack.size_bytes, "members": members}


def _list(
    region: Region, commands: Sequence[Command], offsets: Mapping[Value, int]
) -> Iterator[str]:
    yield f"region {region.name} on {region.backend}: an estimated {region.artifact.cycles} cycles"
    for side, values in (("input", region.inputs), ("output", region.outputs)):
        for value in values:
            place = f"{offsets[value]:#x}" if value in offsets else "its place in the file"
            yield f"  {side} {_quote(value.name)} {value.dtype}{list(value.shape)} at {place}"
    for verb, pack in zip(
        ("pack inputs into", "unpack outputs from"), region.packs or (), strict=False
    ):
        members = ", ".join(f"+{offset:#x}" for _, offset in pack.members)
        yield f"  {verb} {pack.size_bytes} bytes at {pack.offset:#x}: {members}"
    current: tuple[SourceOp, ...] = ()
    for index, (text, sources, _) in enumerate(commands):
        if sources and sources != current:
            current = sources
            yield "  ; " + ", ".join(
                f"{op.kind} #{op.position} {_quote(op.name)}" for op in sources
            )
        yield f"  {index:5}  {text}"
    yield ""


def _quote(name: str) -> str:
    """A name may hold line breaks and terminal codes."""
    return json.dumps(name, ensure_ascii=not name.isprintable())
