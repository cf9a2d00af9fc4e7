"""Checks that an operation's block is legal, and that its buffers fit the banks given to them."""

from __future__ import annotations

from npuc_ethosu.simulator.faults import CommandError
from npuc_ethosu.simulator.maps import BRICK
from npuc_ethosu.simulator.sizes import ceil_div, round_up
from npuc_ethosu.simulator.u55.npu import BANK_BYTES, TABLE_BANKS, Npu
from npuc_ethosu.simulator.u55.operations import Kernel

_OUTPUT_BANKS = 2


def check_shram(op: Kernel, npu: Npu) -> None:
    _check_block(op, npu)
    layout, ifm_banks = op.shram, _ifm_banks(op, npu)
    top = npu.banks if destroys_tables(op, npu) else npu.banks - TABLE_BANKS
    if layout.ifm2_start is None:
        buffers = [("the IFM", _OUTPUT_BANKS, layout.ifm_end, ifm_banks)]
    else:
        # Vela sets no banks aside for an IFM2 of one element.
        ifm2_banks = ifm_banks if op.inputs[1].size.elements > 1 else 0
        buffers = [
            ("the IFM", _OUTPUT_BANKS, layout.ifm2_start, ifm_banks),
            ("IFM2", layout.ifm2_start, layout.ifm_end, ifm2_banks),
        ]
    accumulator_banks = 0 if op.operands else _accumulator_banks(op, npu)
    buffers.append(("the accumulators", layout.accumulator_start, top, accumulator_banks))
    for name, start, end, needed in buffers:
        if end - start < needed:
            raise CommandError(
                f"a {op.block} block needs {needed} SHRAM banks for {name}, "
                f"which has those from {start} up to {end}"
            )
    if layout.ifm_end > layout.accumulator_start:
        raise CommandError(
            f"the SHRAM input buffer ends at bank {layout.ifm_end}, "
            f"past the accumulators' start at {layout.accumulator_start}"
        )


def destroys_tables(op: Kernel, npu: Npu) -> bool:
    return npu.lends_table_banks and op.activation.table is None


def _check_block(op: Kernel, npu: Npu) -> None:
    if any(size % unit for size, unit in zip(op.block, npu.micro_block, strict=True)):
        raise CommandError(
            f"the block {op.block} is not a multiple of the micro-block {npu.micro_block}"
        )
    if op.block.depth < op.ofm.size.depth and op.block.depth % BRICK:
        raise CommandError(f"the block {op.block} splits the OFM's depth at no multiple of {BRICK}")


def _ifm_banks(op: Kernel, npu: Npu) -> int:
    rows, columns, upscale = op.window
    height = round_up(rows.buffered(op.block.height, upscale), npu.micro_block.height)
    width = round_up(columns.buffered(op.block.width, upscale), npu.micro_block.width)
    size_bytes, depth = op.ifm.element.size_bytes, op.block.depth
    if op.sums_channels:
        depth = round_up(min(op.ifm.size.depth, op.slice_depth), 4 if size_bytes == 2 else 8)
    granule = npu.ifm_granule * (2 if size_bytes == 4 else 1)
    return _double_buffer(height * width * round_up(depth * size_bytes, 8), granule)


def _accumulator_banks(op: Kernel, npu: Npu) -> int:
    height, width, depth = op.block
    if op.ofm.size.height == op.window.rows.span == 1 and npu.micro_block.height == 2:
        height = 1
    bits = op.shram.accumulator_bits
    granule = npu.accumulator_granules[bits == 40]
    return _double_buffer(height * width * round_up(depth, 8) * bits // 8, granule)


def _double_buffer(size_bytes: int, granule: int) -> int:
    return round_up(2 * ceil_div(size_bytes, BANK_BYTES), granule)
