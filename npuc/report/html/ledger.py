"""Accounts for every byte that a memory's headline figure counts."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from npuc.partition.state import unplanned_state_bytes

if TYPE_CHECKING:
    from npuc.compilation import Compilation


class Entry(NamedTuple):
    title: str
    size_bytes: int
    meaning: str


def ledger(compilation: Compilation, name: str, listed_bytes: int) -> list[Entry]:
    """`listed_bytes` is the sum of what each buffer has in use at the peak."""
    memory, layout = compilation.report["memory"]["memories"][name], compilation.target.layout
    live_bytes = memory["peak"]["live_bytes"]
    entries = [
        Entry("Buffers in use at the peak", listed_bytes, "Listed below."),
        Entry(
            "Counted twice",
            min(live_bytes - listed_bytes, 0),
            "An operator writes over its input, or one buffer is part of another.",
        ),
        Entry(
            "Free at the peak",
            memory["planned_bytes"] - min(live_bytes, listed_bytes),
            "Alignment, and gaps between buffers, which keep one address for life. "
            "A schedule for speed also spreads out over the room that it is given.",
        ),
        Entry(
            "State",
            unplanned_state_bytes(compilation.module) if name == layout.arena else 0,
            "Variables that last from call to call. They lie beside the plan, so off the map.",
        ),
        Entry(
            "The compiled file",
            len(compilation.tflite) if name == layout.constants else 0,
            "The target keeps its constants in this memory.",
        ),
    ]
    return [entry for entry in entries if entry.size_bytes]
