"""Checks that an operation's micro-block and block are legal, and that a block fits the RAMs."""

from __future__ import annotations

from npuc_ethosu.simulator.faults import CommandError
from npuc_ethosu.simulator.maps import BRICK
from npuc_ethosu.simulator.sizes import Size, ceil_div, round_up
from npuc_ethosu.simulator.u85.npu import Npu
from npuc_ethosu.simulator.u85.operations import Kernel, Unit

_LARGEST_BLOCK = Size(128, 128, 1024)
_CHAINING_SLOTS = 6


def check_block(op: Kernel, npu: Npu) -> None:
    if not _micro_block_serves(op, npu):
        raise CommandError(f"the micro-block {op.micro_block.size} cannot serve it")
    if op.unit is Unit.RESIZE:
        _check_resize_block(op, npu)
    else:
        _check_multiples(op)
    _check_stored_block(op)
    if op.unit in (Unit.CONVOLUTION, Unit.POOL):
        _check_accumulator_ram(op, npu)
        if op.ifm:
            _check_ifm_ram(op, npu)


def _micro_block_serves(op: Kernel, npu: Npu) -> bool:
    depth = op.micro_block.size.depth
    only_preloads = op.name == "PASS" and not op.ofm.is_produced
    if op.unit is Unit.ELEMENTWISE or only_preloads or npu.macs == 512:
        return True
    if npu.macs > 512:
        return op.name == "CONV" or (depth > 16) == (op.name == "MATMUL")
    if op.unit is Unit.RESIZE:
        return True
    is_8_bit = op.ifm is None or op.ifm.element.size_bytes == 1
    if depth == 8:
        return op.sums_channels or not is_8_bit
    if op.name == "CONV" and op.weights:
        is_1x1 = op.window.rows.size == op.window.columns.size == 1
        return is_1x1 and not is_8_bit and not op.weights.part_kernel_first
    return is_8_bit and not op.sums_channels


def _check_multiples(op: Kernel) -> None:
    block, micro_block = op.block, op.micro_block.size
    if op.name not in ("CONV", "MATMUL"):
        micro_block = micro_block._replace(depth=min(micro_block.depth, BRICK))
    if any(size % unit for size, unit in zip(block, micro_block, strict=True)):
        raise CommandError(
            f"the block {block} is not a multiple of the micro-block {op.micro_block.size}"
        )


def _check_resize_block(op: Kernel, npu: Npu) -> None:
    """The input pixels under one row of a block must fit a slot of the chaining RAM."""
    step, _, unit = op.sampling[1]
    pixels = npu.chaining_bytes // (_CHAINING_SLOTS * BRICK * op.first_map.element.size_bytes)
    largest = Size(1, max(1, ceil_div((pixels - 2) * unit + 1, step)), BRICK)
    if any(size > limit for size, limit in zip(op.block, largest, strict=True)):
        raise CommandError(f"the block {op.block} is above this resize's limit of {largest}")


def _check_stored_block(op: Kernel) -> None:
    block, ofm = op.block, op.ofm
    if block.depth < op.size.depth and block.depth % BRICK:
        raise CommandError(f"the block {block} splits the OFM's depth at no multiple of {BRICK}")
    stored = Size(*(block[axis] for axis in ofm.order))
    if any(size > limit for size, limit in zip(stored, _LARGEST_BLOCK, strict=True)):
        raise CommandError(f"the block is stored as {stored}, above the limit of {_LARGEST_BLOCK}")
    in_bricks = ofm.map is not None and ofm.map.brick_stride is not None
    if in_bricks and ofm.order[2] != 2 and stored.depth % BRICK:
        raise CommandError(f"the block is stored as {stored}, which is not in whole bricks")
    if ofm.mirrored == 2 and block.depth > BRICK:
        raise CommandError(f"reversing the channels needs a block at most {BRICK} deep")


def _check_accumulator_ram(op: Kernel, npu: Npu) -> None:
    height, width, depth = op.block
    needed = height * width * round_up(depth, BRICK) * (4 if op.accumulator_bits == 32 else 8)
    _check_fit(op, "accumulator", needed, npu.accumulator_bytes)


def _check_ifm_ram(op: Kernel, npu: Npu) -> None:
    ifm, (rows, columns, upscale) = op.first_map, op.window
    size_bytes = ifm.element.size_bytes
    depth = op.slice_depth if op.sums_channels else op.block.depth
    kind = (depth * size_bytes > 16) + (depth * size_bytes > 32)
    unit = Size(*op.micro_block.ifm_units[kind], (16 << kind) // size_bytes)
    if op.sums_channels:
        depth = min(depth, ifm.size.depth)
    height, width = op.block[:2]
    sizes = [Size(rows.buffered(height, upscale), columns.buffered(width, upscale), depth)]
    if op.name not in ("CONV", "MATMUL"):
        sizes.append(ifm.size)  # it is also enough that the whole IFM fits
    needed = min(Size(*map(round_up, size, unit)).elements for size in sizes) * size_bytes
    _check_fit(op, "IFM", needed, npu.ifm_ram_bytes)


def _check_fit(op: Kernel, ram: str, needed_bytes: int, size_bytes: int) -> None:
    if needed_bytes > size_bytes:
        raise CommandError(
            f"a {op.block} block needs {needed_bytes} bytes of the {ram} RAM, "
            f"which has {size_bytes}"
        )
