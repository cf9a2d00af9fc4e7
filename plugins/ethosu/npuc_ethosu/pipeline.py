"""From a region to the program that is scheduled: lowering, then the transforms in their order."""

from __future__ import annotations

from npuc.backend import Context
from npuc.ir import Function
from npuc_ethosu.arch import Architecture
from npuc_ethosu.ir.printer import format_program
from npuc_ethosu.ir.program import Program
from npuc_ethosu.ir.verifier import verify
from npuc_ethosu.lower import lower
from npuc_ethosu.transforms.alternatives import choose_alternatives
from npuc_ethosu.transforms.chains import form_chains
from npuc_ethosu.transforms.columns import as_columns, has_large_rows
from npuc_ethosu.transforms.elementwise import quickest_elementwise
from npuc_ethosu.transforms.shapes import settle_shapes
from npuc_ethosu.transforms.sharing import share_weights
from npuc_ethosu.transforms.simplify import simplify
from npuc_ethosu.transforms.tiles import as_tiles
from npuc_ethosu.transforms.window_packing import pack_windows

__all__ = ["has_large_rows", "simplified", "tuned", "with_alternatives"]


def simplified(region: Function, npu: Architecture, context: Context, *, for_size: bool) -> Program:
    """Lowers the region, and applies the transforms that always pay."""
    program = lower(region, npu, for_size=for_size, cache=context.cache)
    checkpoint(program, "lowered", context, for_size)
    kernels = settle_shapes(simplify(program.kernels, for_size=for_size), npu.limits)
    program.kernels = [quickest_elementwise(kernel, npu.limits) for kernel in kernels]
    checkpoint(program, "simplified", context, for_size)
    return program


def with_alternatives(
    program: Program, npu: Architecture, context: Context, *, for_size: bool, columns: bool = False
) -> Program:
    """Gives each kernel the form that costs least.

    `columns` cuts long single rows, into tiles or else as columns, and uses the given program up.
    """
    if columns:
        program = as_tiles(program) or as_columns(program, npu.limits)
    return choose_alternatives(program, context.target, npu, for_size)


def tuned(
    program: Program, npu: Architecture, context: Context, *, for_size: bool, stage: str = "tuned"
) -> Program:
    """Applies the last transforms, which depend on which axis runs along the rows."""
    program = share_weights(pack_windows(program, context.target, npu, for_size))
    program = form_chains(program, context.target, npu, for_size)
    checkpoint(program, stage, context, for_size)
    return program


def checkpoint(program: Program, stage: str, context: Context, for_size: bool) -> None:
    """For `--dump-ir`. The dump comes first, so that a broken program can be read."""
    if context.dump:
        context.dump(f"{'size' if for_size else 'speed'}-{stage}", lambda: format_program(program))
        verify(program, stage)
