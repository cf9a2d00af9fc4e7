"""One test for each unconfirmed setting, which has that setting and no other."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from itertools import product

import numpy as np

from npuc.ir import DType
from npuc_ethosu.arch import Architecture
from npuc_ethosu.arch.jobs import Padding
from npuc_ethosu.arch.settings import Setting, settings_of
from npuc_ethosu.arch.unconfirmed import is_seen_pair
from npuc_ethosu.ir.program import (
    Kernel,
    Operation,
    Rounding,
    Scalar,
    Scale,
    Size,
    Upscale,
    View,
    Window,
)
from npuc_ethosu.ir.scales import UNIT, full_range
from npuc_ethosu.probe.bench import Bench, Test, noise
from npuc_ethosu.probe.kernels import binary, convolution, copy, scale_to, with_table

CONTROL = "control"

_I8, _U8, _I16, _I32 = DType.INT8, DType.UINT8, DType.INT16, DType.INT32
_SAME = Padding(1, 1, 1, 1)


def tests(npu: Architecture) -> list[Test]:
    """First the control, which has no unconfirmed setting: if it fails, the board's set-up has."""
    cases = {CONTROL: _control} | {s.key: _CASES[s] for s in settings_of(npu.name)}
    found = []
    for name, case in cases.items():
        bench = Bench(npu)
        case(bench)
        found.append(bench.finish(name))
    return found


def _control(b: Bench) -> None:
    loaded = b.place((4, 4, 16), address=b.load(noise(256)[::-1].tobytes()))
    middle = b.output((4, 4, 16))
    b.run(with_table(convolution(loaded, middle, _SAME)), _SAME)
    b.run(binary(Operation.ADD, middle, b.place((4, 4, 16)), b.output((4, 4, 16))))


def _through_each_unit(b: Bench, ifm: View) -> None:
    """The MAC unit and the elementwise unit fetch their inputs in different ways."""
    height, width, depth = shape = ifm.shape
    dtype = ifm.dtype
    b.run(copy(ifm, b.output(shape, dtype)))
    b.run(binary(Operation.MUL, b.place(shape, dtype, 512), ifm, b.output(shape, dtype)))
    b.run(
        Kernel(Operation.AVERAGE_POOL, ifm, b.output(shape, dtype), full_range(dtype), scale=UNIT)
    )
    b.run(convolution(ifm, b.output((height - 1, width, depth), dtype)))


def _zero_stride(b: Bench) -> None:
    _through_each_unit(b, b.place((3, 5, 20), _I8, strides=(20, 0)))
    _through_each_unit(b, b.place((3, 5, 3), _I8, strides=(0, 3)))
    _through_each_unit(b, b.place((3, 5, 4), _I16, strides=(0, 0)))


def _overlapping_pixels(b: Bench) -> None:
    """As a first layer reads an RGB image, then by single elements, then rows that overlap."""
    _through_each_unit(b, b.place((3, 7, 9), _I8, strides=(45, 6)))
    _through_each_unit(b, b.place((3, 7, 4), _I16, strides=(10, 1)))
    _through_each_unit(b, b.place((3, 5, 16), _I8, strides=(16, 16)))


def _rolling_zero_insertion(b: Bench) -> None:
    for rows, padding in product((1, 2, 3), (Padding(), Padding(1, 1, 0, 0))):
        ifm = b.rolling(b.place((4, 3, 8)), rows)
        ofm = b.output((6 + padding.top, 4 + padding.left, 8))
        b.run(convolution(ifm, ofm, padding, upscale=Upscale.ZEROS), padding)


def _natural(b: Bench, operation: Operation, ifm: View, ifm2: View | Scalar, scale: Scale) -> None:
    ofm, rounding = b.output(ifm.shape, ifm.dtype), Rounding.NATURAL
    b.run(Kernel(operation, ifm, ofm, full_range(ofm.dtype), ifm2, scale=scale, rounding=rounding))


def _natural_mul(b: Bench) -> None:
    """Each divides by 8, so that one value in 8 is a tie and another is just below one."""
    words = b.place((2, 4, 32), _I32)
    _natural(b, Operation.MUL, words, b.constant(np.full((1, 1, 1), 2**30), _I32), Scale(1, 33))
    for dtype in _I8, _I16:
        _natural(b, Operation.MUL, b.place((2, 4, 32), dtype), Scalar(1, dtype), Scale(2**30, 33))


def _natural_add(b: Bench) -> None:
    for operation, dtype in product((Operation.ADD, Operation.SUB), (_I8, _I16)):
        left, right = (b.place((2, 4, 32), dtype, address) for address in (0, 512))
        _natural(b, operation, left, right, Scale(2**30, 33))
    # These shift nothing out, so the mode should make no difference.
    counts = np.arange(16).reshape(1, 1, 16)
    left, right = b.constant(1001 * (counts - 8), _I32), b.constant(counts, _I32)
    _natural(b, Operation.SUB, left, right, UNIT)
    _natural(b, Operation.SHL, left, right, UNIT)


def _type_pairs(b: Bench) -> None:
    shape = 2, 3, 8
    for reads, writes in product((_I8, _U8, _I16), repeat=2):
        ifm, kernels = b.place(shape, reads), []
        if not is_seen_pair(Operation.CONV, False, reads, writes):
            for operation in Operation.CONV, Operation.DEPTHWISE:
                kernels.append(convolution(ifm, b.output((1, 2, 8), writes), operation=operation))
            kernels.append(with_table(convolution(ifm, b.output(shape, writes))))
        if not is_seen_pair(Operation.MUL, False, reads, writes):
            for operation in Operation.MUL, Operation.ADD, Operation.SUB:
                ifm2 = b.place(shape, reads, 512)
                kernels.append(binary(operation, ifm, ifm2, b.output(shape, writes)))
        for kernel in kernels:
            b.run(kernel)
    terms = b.constant(noise(64).view(np.int8).reshape(2, 8, 4), _I32)
    for writes, scale in (_U8, Scale(3, 3)), (_I16, Scale(51, 0)):
        ofm = b.output((2, 8, 1), writes)
        b.run(Kernel(Operation.REDUCE_SUM, terms, ofm, full_range(writes), scale=scale))


def _reshaped_blockdep(b: Bench) -> None:
    """A slow convolution, then at once a copy from a block that BLOCKDEP says is written.

    That is the newest such block for each BLOCKDEP up to 3, and then the very first.
    """
    height, width, depth = shape = 16, 4, 16
    for index in -2, -3, -4, 0:
        slow = convolution(b.place(shape), b.output(shape), _SAME)
        config = b.block_config(slow, Size(4, width, depth))
        b.run(slow, _SAME, config)
        rows, columns, _ = config.block
        row, column = divmod(index, -(-width // columns))
        start = (row * rows % height * width + column * columns) * depth
        two_pixels = b.place((1, 1, 2 * depth), _I8, b.address(slow.ofm) + start)
        b.run(copy(two_pixels, b.output(two_pixels.shape)))


def _dma_wait(b: Bench) -> None:
    """A long DMA and then short ones, which may well end first. The long one's end is read."""
    data = noise(3072)[::-1].tobytes()
    for later in range(1, b.npu.dmas_in_flight):
        end = b.load(data) + len(data)
        others = [b.load(data[16 * number :][:16]) for number in range(later)]
        for address in end - 16, *others:
            b.run(copy(b.place((1, 1, 16), _I8, address), b.output((1, 1, 16))))


def _striped_chain(b: Bench) -> None:
    """The top, a middle and the bottom stripe of a convolution and a residual sum."""
    shape = 4, 5, 16
    for rows, padding in enumerate(
        (_SAME._replace(bottom=0), Padding(0, 1, 0, 1), _SAME._replace(top=0)), 1
    ):
        ifm = b.rolling(b.place((6 - padding.top - padding.bottom, 5, 16)), rows)
        residual = b.rolling(b.place(shape, _I8, 512), 4 - rows)
        head = convolution(ifm, b.place(shape), padding)
        tail = binary(Operation.ADD, head.ofm, residual, b.rolling(b.output(shape), rows))
        b.run(head._replace(ofm=tail.ofm, chain=(head, tail)), padding)


def _nhwc_rolling_buffer(b: Bench) -> None:
    shape = 4, 5, 6
    for rows in 1, 2, 3:
        ifm, other = (b.rolling(b.place(shape, _I8, address), rows) for address in (0, 512))
        b.run(convolution(ifm, b.rolling(b.output(shape), 4 - rows), _SAME), _SAME)
        b.run(binary(Operation.ADD, b.place(shape), other, b.output(shape)))


def _pool_zero_point(b: Bench) -> None:
    for dtype, (height, width) in product((_I8, _U8), ((3, 3), (1, 12))):
        ifm, ofm = b.place((height + 1, width, 16), dtype), b.output((2, 1, 16), dtype)
        pool = Kernel(Operation.AVERAGE_POOL, ifm, ofm, full_range(dtype), scale=scale_to(ofm, 10))
        b.run(pool._replace(window=Window(height, width)))


def _narrow_int16_sums(b: Bench) -> None:
    """The low half of the multiplier counts, so it cannot be taken for a short one."""
    for operation in Operation.CONV, Operation.DEPTHWISE:
        ifm, ofm = b.place((4, 4, 16), _I16), b.output((3, 3, 16), _I16)
        kernel = convolution(ifm, ofm, operation=operation)
        assert kernel.weights is not None
        multipliers, shifts = kernel.weights.multipliers << 16 | 0xC001, kernel.weights.shifts + 16
        b.run(
            kernel._replace(weights=replace(kernel.weights, multipliers=multipliers, shifts=shifts))
        )


_CASES: dict[Setting, Callable[[Bench], None]] = {
    Setting.ZERO_STRIDE: _zero_stride,
    Setting.OVERLAPPING_PIXELS: _overlapping_pixels,
    Setting.ROLLING_ZERO_INSERTION: _rolling_zero_insertion,
    Setting.NATURAL_MUL: _natural_mul,
    Setting.NATURAL_ADD: _natural_add,
    Setting.TYPE_PAIRS: _type_pairs,
    Setting.RESHAPED_BLOCKDEP: _reshaped_blockdep,
    Setting.DMA_WAIT_1: _dma_wait,
    Setting.DMA_WAIT_2: _dma_wait,
    Setting.STRIPED_CHAIN: _striped_chain,
    Setting.NHWC_ROLLING_BUFFER: _nhwc_rolling_buffer,
    Setting.POOL_ZERO_POINT: _pool_zero_point,
    Setting.NARROW_INT16_SUMS: _narrow_int16_sums,
}
