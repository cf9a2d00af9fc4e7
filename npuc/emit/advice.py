"""What to do about a model that TFLite Micro cannot run. No remedy is named before it is tried."""

from __future__ import annotations

from typing import TYPE_CHECKING

from npuc.emit.tflm.obstacles import CUT_THEM, obstacles

if TYPE_CHECKING:
    from npuc.compilation import Compilation


def tflm_warning(compilation: Compilation) -> str | None:
    found = obstacles(compilation.module)
    if not found:
        return None
    from npuc.emit.c.functions import first_refusal

    remedy = "Use --emit c, whose C runs it without TFLite Micro"
    if refusal := first_refusal(compilation.in_one_arena):
        remedy = f"Nor is there a C kernel for {refusal}: {CUT_THEM}"
    return f"TFLite Micro cannot run this model, as it {', and '.join(found)}. {remedy}"
