"""Matrix products of two computed tensors: with MUL, unless the NPU can take computed weights.

`left` is [rows, depth], `right` is [channels, depth] and `target` is [rows, channels].
"""

from __future__ import annotations

import itertools

from npuc.ir import DType
from npuc_ethosu.arch.settings import Setting
from npuc_ethosu.ir.program import Activation, OperandScales, Operation, Rounding, Scale
from npuc_ethosu.ir.scales import UNIT
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.patterns.sums import sum_depth, wrapping_sum
from npuc_ethosu.lower.scaling import SCALE_RANGE
from npuc_ethosu.lower.strided import Strided

ADD, SUB, MUL, MATMUL = Operation.ADD, Operation.SUB, Operation.MUL, Operation.MATMUL
MOST_INT16_TERMS = 2**14
_SAFE_TERMS = 2**15  # products of 8-bit values whose sum always fits 32 bits
# Of the 32-bit products that are kept at once, if one row allows it. Between these bounds it is a
# few times the size of the result.
_PRODUCTS_BYTES, _RESULTS_WORTH = (16 * 1024, 48 * 1024), 6
_MOST_STEPS = 800  # beyond which more products are kept, to spare flash


def multiply_computed(
    b: Builder,
    left: Strided,
    right: Strided,
    target: Strided,
    scale: Scale,
    clamp: Activation | None = None,
    batches: int = 1,
) -> None:
    """Sums in 32 bits. `batches` is how many such products the operator has."""
    (rows, depth), channels = left.shape, right.shape[0]
    if b.can(MATMUL) and depth <= _SAFE_TERMS:
        _multiply_natively(b, left, right, target, scale, clamp, Rounding.DOUBLE)
        return
    step = _rows_at_once(b, rows, channels, depth, batches)
    for first in range(0, rows, step):
        count = min(step, rows - first)
        products = b.temporary((count, channels, depth), DType.INT32)
        b.binary(MUL, left.cut(0, first, count).reshaped(count, 1, depth), right, products)
        result = target.cut(0, first, count)
        if depth <= _SAFE_TERMS:
            sum_depth(b, products, result, scale, clamp)
        else:
            b.rescale(_long_sums(b, products), result, scale, clamp)


def _multiply_natively(
    b: Builder,
    left: Strided,
    right: Strided,
    target: Strided,
    scale: Scale,
    clamp: Activation | None,
    rounding: Rounding,
) -> None:
    left, right = (each if each.has_dense_depth else b.packed(each) for each in (left, right))
    (rows, channels), most = target.shape, b.limits.max_extent
    for row, channel in itertools.product(range(0, rows, most), range(0, channels, most)):
        height, width = min(most, rows - row), min(most, channels - channel)
        parts = (
            left.cut(0, row, height),
            right.cut(0, channel, width),
            target.cut(0, row, height).cut(1, channel, width),
        )
        ifm, ifm2, ofm = (each.reshaped(1, *each.shape).view() for each in parts)
        b.emit(MATMUL, ifm, ofm, clamp, ifm2=ifm2, scale=scale, rounding=rounding)


def _rows_at_once(b: Builder, rows: int, channels: int, depth: int, batches: int) -> int:
    """With several rows, one operand repeats by a stride of 0, which may have to be copied out."""
    if not b.npu.permits.allows(Setting.ZERO_STRIDE):
        return 1
    if b.for_size and b.npu.permits.cascades:
        return rows  # a cascade keeps only a stripe of the products
    least, most = _PRODUCTS_BYTES
    room = min(max(least, _RESULTS_WORTH * batches * rows * channels), most)
    return max(-(-rows * batches // _MOST_STEPS), room // (4 * channels * depth))


def _long_sums(b: Builder, products: Strided) -> Strided:
    rows, channels, depth = products.shape
    starts = range(0, depth, _SAFE_TERMS)
    parts = b.temporary((rows, channels, len(starts)), DType.INT32)
    for index, start in enumerate(starts):
        terms = products.cut(2, start, min(_SAFE_TERMS, depth - start))
        sum_depth(b, terms, parts.pick(2, index), UNIT)
    sums = b.temporary((rows * channels, 1), DType.INT32)
    wrapping_sum(b, parts.reshaped(rows * channels, len(starts), 1), sums)
    return sums.reshaped(rows, channels)


def multiply_int16(
    b: Builder, left: Strided, right: Strided, target: Strided, scale: Scale, batches: int
) -> None:
    """Sums in 64 bits and rounds once, as TFLite does. `scale` has a 15-bit multiplier.

    With MUL, `left` is cut into digits so short that each one's sums fit 32 bits.
    """
    if b.can(MATMUL):
        _multiply_natively(b, left, right, target, scale, None, Rounding.NATURAL)
        return
    bits = min(8, 16 - (left.shape[1] - 1).bit_length())
    digits = _digits(b, left, bits)
    SCALE_RANGE.require(scale.shift > bits * (len(digits) - 1), f"2^{15 - scale.shift}")
    sums = [b.temporary(target.shape, DType.INT32) for _ in digits]
    for digit, total in zip(digits, sums, strict=True):
        multiply_computed(b, digit, right, total, UNIT, batches=batches * len(digits))
    _scale_wide(b, sums, bits, target, scale)


def _digits(b: Builder, values: Strided, bits: int) -> list[Strided]:
    """Signed digits of that many bits, the lowest first."""
    digits, base = [], OperandScales(right=Scale(1 << bits))
    for _ in range(15 // bits):
        high, low = (b.temporary(values.shape, DType.INT16) for _ in range(2))
        b.unary(values, high, Scale(1, bits))
        digits.append(b.binary(SUB, values, high, low, operand_scales=base))
        values = high
    return [*digits, values]


def _scale_wide(b: Builder, sums: list[Strided], bits: int, target: Strided, scale: Scale) -> None:
    """Long multiplication from the lowest digit up, which drops each digit of the product."""
    calculate = b.calculator(target.shape)
    multiplier, shift = scale

    def drop(rest: Strided, carry: Strided | None, count: int) -> tuple[Strided, Strided]:
        """Divides rest * multiplier + carry by 2^count, rounding down."""
        half = 1 << count - 1
        high = calculate(ADD, rest, 0, count)
        low = calculate(MUL, calculate(SUB, rest, calculate(MUL, high, 1 << count)), multiplier)
        return high, calculate(SUB, calculate(ADD, low, carry) if carry else low, half, count)

    rest, carry = sums[0], None
    for total in sums[1:]:
        high, carry = drop(rest, carry, bits)
        rest, shift = calculate(ADD, high, total), shift - bits
    if count := min(15, shift - 1):
        rest, carry = drop(rest, carry, count)
        shift -= count
    if count < 15:  # then more than 16 bits would saturate the result anyway
        narrow = b.temporary(target.shape, DType.INT16)
        rest = b.binary(ADD, rest, 0, narrow)
    assert carry
    b.binary(ADD, calculate(MUL, rest, multiplier), carry, target, Scale(1, min(shift, 31)))
