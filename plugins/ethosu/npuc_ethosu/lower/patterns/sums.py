"""Sums of any length, also those that wrap round at 32 bits as the CPU's do."""

from __future__ import annotations

import itertools

import numpy as np

from npuc.ir import DType
from npuc_ethosu.ir.program import Activation, Operation, Scale
from npuc_ethosu.ir.scales import UNIT
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.patterns.weights import uniform_weights
from npuc_ethosu.lower.patterns.window_1d import Window1D
from npuc_ethosu.lower.patterns.windows import Filter, reduce_rows, slide
from npuc_ethosu.lower.strided import Strided

_PARTIAL_TERMS = 4096


def fits_32_bits(least: int, most: int) -> bool:
    low, high = DType.INT32.limits
    return low <= least and most <= high


def sum_depth(
    b: Builder, terms: Strided, target: Strided, scale: Scale, clamp: Activation | None = None
) -> None:
    """Sums [outer, inner, terms] to [outer, inner].

    Arm's compiler never gives REDUCE_SUM an input zero point, so there a convolution stands in.
    """
    outer, inner, count = terms.shape
    target = target.reshaped(outer, inner, 1)
    if inner == 1:
        terms, target = terms.transposed((1, 0, 2)), target.transposed((1, 0, 2))
    if terms.zero_point:
        ones = uniform_weights(np.ones((1, 1, 1, count)), scale, bias=-count * terms.zero_point)
        ifm_map, ofm_map = (each.reshaped(1, *each.shape) for each in (terms.raw, target))
        slide(b, Filter(Operation.CONV, clamp, ones), ifm_map, ofm_map, (Window1D(), Window1D()))
        return
    height, width, _ = target.shape
    limit = b.limits.max_extent
    for y, x in itertools.product(range(0, height, limit), range(0, width, limit)):
        ifm, ofm = (
            each.cut(0, y, min(height - y, limit)).cut(1, x, min(width - x, limit)).view()
            for each in (terms, target)
        )
        b.emit(Operation.REDUCE_SUM, ifm, ofm, clamp, scale=scale)


def partial_sums(b: Builder, rows: Strided) -> Strided:
    """Sums of stretches of the 8- or 16-bit [outer, reduced, inner], as int32 of the same rank."""
    outer, count, inner = rows.shape
    whole, rest = divmod(count, _PARTIAL_TERMS)
    sums = b.temporary((outer, whole + bool(rest), inner), DType.INT32)

    def add_up(stretches: Strided, target: Strided) -> None:
        ones = uniform_weights(np.ones((inner, 1, stretches.shape[1], 1)))
        reduce_rows(b, Filter(Operation.DEPTHWISE, weights=ones), stretches, target)

    for index in range(outer if whole else 0):
        part = rows.pick(0, index).cut(0, 0, count - rest).reshaped(whole, _PARTIAL_TERMS, inner)
        add_up(part, sums.pick(0, index).cut(0, 0, whole))
    if rest:
        add_up(rows.cut(1, count - rest, rest), sums.pick(1, whole))
    return sums


def sum_words(b: Builder, rows: Strided, target: Strided, scale: Scale = UNIT) -> None:
    """Sums the int32 [outer, reduced, inner] to [outer, inner], where that cannot overflow."""
    outer, count, inner = rows.shape
    terms = b.reshape_for_kernel(rows.transposed((0, 2, 1)), outer, inner, count)
    sum_depth(b, terms, target, scale)


def wrapping_sum(b: Builder, rows: Strided, target: Strided) -> None:
    """As `sum_words`, modulo 2^32: each byte is summed apart, and then carried into the next."""
    outer, count, inner = rows.shape
    planes = partial_sums(b, b.reshape_for_kernel(rows.parts(DType.UINT8), outer, count, 4 * inner))
    if planes.shape[1] > 1:
        stretches, planes = planes, b.temporary((outer, 4 * inner), DType.INT32)
        sum_words(b, stretches, planes)
    planes, calculate = planes.reshaped(outer, inner, 4), b.calculator((outer, inner))
    total = planes.pick(2, 0)
    for byte in range(4):
        if byte:
            carry = calculate(Operation.SUB, total, 128, 8)
            total = calculate(Operation.ADD, planes.pick(2, byte), carry)
        b.copy(total.parts(DType.UINT8).pick(2, 0), target.parts(DType.UINT8).pick(2, byte))
