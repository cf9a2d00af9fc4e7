"""Says which memories a compilation overflows, what would fit, and what fills them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from npuc.config.target import SRAM
from npuc.memory.footprints import peak
from npuc.memory.problem import Buffer
from npuc.wording import short_name

if TYPE_CHECKING:
    from npuc.compilation import Compilation

_TENSORS_NAMED = 8


def overflows(compilation: Compilation) -> list[str]:
    """The memories that are too small, SRAM first."""
    memories = compilation.target.memories
    over = [
        name
        for name, size_bytes in compilation.sizes.items()
        if (limit := memories[name].size_bytes) is not None and size_bytes > limit
    ]
    return sorted(over, key=lambda name: name != SRAM)


def tflm_excess_bytes(report: Mapping[str, Any]) -> int:
    """A limit holds for the model's own needs, and the interpreter's come on top."""
    summary, layout = report["summary"], report["memory"]["layout"]
    limit = report["memory"]["memories"][layout["arena"]]["size_bytes"]
    if limit is None or summary["tflm_arena_bytes"] is None:
        return 0
    beside = summary["flash_bytes"] if layout["constants"] == layout["arena"] else 0
    return int(max(summary["tflm_arena_bytes"] + beside - limit, 0))


def explain(least: Compilation, tried: Sequence[Compilation]) -> str:
    """Why even `least`, the smallest in SRAM, does not fit. Others `tried` may need less flash."""
    target = least.target
    memory, *others = overflows(least)
    if memory not in least.plan.sizes:
        rivals = [other for other in tried if overflows(other) == [memory]]
        least = min([least, *rivals], key=lambda other: other.sizes[memory])
    label = memory.upper() if memory.endswith("ram") else memory
    message = (
        f"{least.name} does not fit in {label}: the least that would fit is "
        f"{least.sizes[memory]} bytes, and there are {target.memories[memory].size_bytes}"
    )
    if memory == target.layout.constants and memory in least.plan.sizes:
        message += f"; the compiled file takes {len(least.tflite)} of them"
    if alive := alive_at(least.buffers, memory, peak(least.buffers, memory)[0]):
        # Converters' names run to hundreds of letters, so only the largest has its own in full.
        named = [
            f"{short_name(name) if rank else name!r} ({size_bytes} bytes)"
            for rank, (name, size_bytes) in enumerate(alive[:_TENSORS_NAMED])
        ]
        rest = f" and {len(alive) - len(named)} more" if len(alive) > len(named) else ""
        message += f"; tensors alive at the peak: {', '.join(named)}{rest}"
    return message + "".join(f"; {name} needs {least.sizes[name]} bytes too" for name in others)


def alive_at(buffers: Sequence[Buffer], memory: str, step: int) -> list[tuple[str, int]]:
    """The names of the buffers in use at a step and the bytes that each holds, most first."""
    held = [
        (
            buffer.name,
            sum(span.high - span.low for span in buffer.spans if span.start <= step < span.end),
        )
        for buffer in buffers
        if buffer.memory == memory
    ]
    return sorted((entry for entry in held if entry[1]), key=lambda entry: -entry[1])
