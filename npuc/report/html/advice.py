"""What other options would save, and what the page must warn of."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from npuc.emit.advice import tflm_warning
from npuc.report.shortfall import tflm_excess_bytes
from npuc.wording import count, memory_title

if TYPE_CHECKING:
    from npuc.compilation import Compilation

MOST_OPERATORS = 2000  # of a model that is compiled again for its page


class Alternative(NamedTuple):
    """The same model, compiled with other `options`. `summary` is as in the report."""

    options: str
    summary: Mapping[str, Any]
    remark: str


def cautions(compilation: Compilation) -> Iterator[str]:
    report = compilation.report
    if own := report.get("c"):
        yield from _of_the_c(own)
    if obstacle := tflm_warning(compilation):
        yield f"{obstacle}."
        return
    if excess_bytes := tflm_excess_bytes(report):
        memory = memory_title(compilation.target.layout.arena)
        yield (
            f"With TFLite Micro's own needs, its arena is {count(excess_bytes, 'byte')} over the "
            f"limit on {memory}. Leave room for that, lower the limit by as much, or use --emit c."
        )
    if unknown := report["tflm"]["unknown_kernels"]:
        yield f"TFLite Micro's arena is a lower bound, without the needs of {', '.join(unknown)}."
    if state_bytes := report["tflm"]["planned_state_bytes"]:
        yield (
            f"TFLite Micro's arena holds {count(state_bytes, 'byte')} of state, "
            "so no other model may share it."
        )


def _of_the_c(own: Mapping[str, Any]) -> Iterator[str]:
    if reason := own.get("input", {}).get("reason"):
        yield f"The input is not streamed: {reason}."
    yield (
        f"This page shows the .tflite. The generated C has a schedule of its own, which takes "
        f"{count(own['sram_bytes'], 'byte')} of SRAM, {count(own['flash_bytes'], 'byte')} of flash "
        f"and {count(own['cycles'], 'cycle')}."
    )
    if own["tflite_overflows"]:
        yield "The .tflite does not fit this target. Only the C does."
