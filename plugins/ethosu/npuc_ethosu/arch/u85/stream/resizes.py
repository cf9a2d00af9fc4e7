"""The registers that say where a resize samples its input."""

from __future__ import annotations

from npuc_ethosu.arch.jobs import KernelJob
from npuc_ethosu.arch.u85.commands import Code
from npuc_ethosu.arch.u85.stream.fields import Registers

_OFFSET_MASK = 0xFFF


def resize_registers(job: KernelJob) -> Registers:
    """The window's registers hold the size of the input."""
    height, width, _ = job.ifm.shape
    registers = {
        Code.KERNEL_HEIGHT_M1: height - 1,
        Code.KERNEL_WIDTH_M1: width - 1,
        Code.IFM2_ZERO_POINT: 0,
    }
    axes = zip("YX", job.kernel.sampling, job.block_config.block, strict=False)
    for axis, (step, offset, unit), block_length in axes:
        pixels, rest = divmod(step, unit)
        block_pixels, block_rest = divmod((block_length - 1) * step, unit)
        steps = block_pixels << 36 | pixels << 32 | block_rest << 16 | rest
        registers[Code[f"RESIZE_{axis}"]] = steps
        registers[Code[f"RESIZE_{axis}_SCALE_N_M1"]] = unit - 1
        registers[Code[f"RESIZE_{axis}_OFFSET"]] = offset & _OFFSET_MASK
    return registers
