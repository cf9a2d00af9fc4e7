"""SOFTMAX, with TFLite's fixed-point steps done by elementwise operations."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from npuc.ir import Array, DType, Op, attrs
from npuc_ethosu.arch.settings import Setting
from npuc_ethosu.ir.program import Operation, Rounding, Scale
from npuc_ethosu.ir.scales import UNIT, full_range
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.ops.argmax import MANY_ROWS, reduce_max
from npuc_ethosu.lower.patterns import softmax_tables as tables
from npuc_ethosu.lower.patterns.tables import word_table
from npuc_ethosu.lower.patterns.weights import uniform_weights
from npuc_ethosu.lower.patterns.window_1d import Window1D
from npuc_ethosu.lower.patterns.windows import EXTENT, Filter, slide
from npuc_ethosu.lower.rules import MATCHING_TYPES, SHAPES, Lowering, Rule
from npuc_ethosu.lower.scaling import scale_of
from npuc_ethosu.lower.strided import Strided, size_of

ADD, SUB, MUL = Operation.ADD, Operation.SUB, Operation.MUL
_MAX_CLASSES = 4095  # the sum of 8-bit exponentials has 12 whole bits
_STRETCH = 1024
_BAND_ELEMENTS, _MOST_BANDS = 4096, 8
_WORTH_A_TABLE = 2048  # elements

CLASSES = Rule(
    "softmax-classes",
    "the number of classes",
    f"at most {_MAX_CLASSES} from int8 to int16, beyond which TFLite's sum can overflow",
    "give the softmax one type for its input and its output",
)
BETA = Rule(
    "softmax-scale",
    "beta times the input scale",
    "above 2^-26, and for int16 below 4",
    "use the default beta of 1, and calibrate again",
)


def _softmax(op: Op, b: Builder) -> None:
    value, result = op.input(0), op.output
    SHAPES.require(value.shape and value.shape == result.shape, list(result.shape))
    widens = (value.dtype, result.dtype) == (DType.INT8, DType.INT16)
    MATCHING_TYPES.require(widens or value.dtype is result.dtype, f"{value.dtype}, {result.dtype}")
    size, step = size_of(value.shape), op.attrs_as(attrs.SoftmaxOptions).beta * value.scale
    EXTENT.require(size.depth <= b.limits.max_extent, size.depth)
    source = b.reshape_for_kernel(b.place(value), *size).raw
    target = b.write(result).reshaped(*size)
    if value.dtype is DType.INT16:
        BETA.require(2**-26 < step < 4, f"{step:.3g}")
        for band in _bands(b, source, target.raw):
            _softmax_16(b, *band, step)
        return
    BETA.require(step > 2**-26, f"{step:.3g}")
    CLASSES.require(not widens or size.depth <= _MAX_CLASSES, size.depth)
    exponentials = tables.exponentials(step)
    target = target.centered(result.dtype.limits[0])
    if widens or size.depth != 2 or not _two_classes(b, source, target, exponentials):
        for band in _bands(b, source, target):
            _softmax_8(b, *band, exponentials)


def _bands(b: Builder, source: Strided, target: Strided) -> Iterator[tuple[Strided, Strided]]:
    """Some rows at a time, since their steps need two 32-bit tensors of their size."""
    height, width, depth = source.shape
    rows = height * width
    bands = max(1, min(rows * depth // _BAND_ELEMENTS, rows // MANY_ROWS, _MOST_BANDS))
    step = min(-(-rows // bands), b.limits.max_extent)
    if step >= rows:
        yield source, target
        return
    source, target = (b.reshape_for_kernel(each, 1, rows, depth) for each in (source, target))
    for first in range(0, rows, step):
        count = min(step, rows - first)
        yield source.cut(1, first, count), target.cut(1, first, count)


def _two_classes(b: Builder, source: Strided, target: Strided, exponentials: Array) -> bool:
    """Each of two classes is a function of their difference. Says if tables could express it."""
    winners, losers = tables.two_class_results(exponentials)
    lowest = target.dtype.limits[0]
    differences = uniform_weights(np.array([[1, -1], [-1, 1]]).reshape(2, 1, 1, 2))

    def subtract(ifm: Strided, ofm: Strided, entries: Array | None = None) -> None:
        table = None if entries is None else entries.astype(np.uint8).tobytes()
        action = Filter(Operation.CONV, full_range(ofm.dtype)._replace(table=table), differences)
        ifm, ofm = (each.reshaped(1, *each.shape) for each in (ifm, ofm))
        slide(b, action, ifm, ofm, (Window1D(), Window1D()))

    middle = target.centered(lowest + 128)
    if winners[127] == winners[255] and losers[128] == losers[255]:
        subtract(source, middle, np.concatenate([losers[128:0:-1], winners[:128]]) + lowest)
        return True
    # The difference needs 9 bits, but the results mirror each other about one half.
    leads = 128 - losers
    if not np.array_equal(winners, np.minimum(128 + leads, 255)):
        return False
    lead = b.temporary(source.shape, DType.UINT8)
    subtract(source, lead, leads)
    subtract(lead, middle)
    return True


def _row_maxima(b: Builder, source: Strided) -> Strided:
    height, width, depth = source.shape
    maxima = b.temporary((height, width, 1), source.dtype)
    rows = b.reshape(source, height * width, depth, 1)
    reduce_max(b, rows, maxima.reshaped(height * width, 1))
    return maxima


def _row_sums(b: Builder, terms: Strided, sums: Strided | None = None) -> Strided:
    """One sum for each row, side by side as channels, where the output unit is fastest."""
    height, width, _ = terms.shape
    sums = sums or b.temporary((height * width,), DType.INT32)
    ofm = sums.reshaped(height, width, 1).view()
    b.emit(Operation.REDUCE_SUM, terms.view(), ofm, None, scale=UNIT)
    return sums


def _capped_sums(b: Builder, terms: Strided) -> Strided:
    """Sums in Q12.19. One that passes 2048 falls back by 1024: every 8-bit share is 0 anyway."""
    depth = terms.shape[2]
    if depth <= _MAX_CLASSES:
        return _row_sums(b, terms)
    total = _row_sums(b, terms.cut(2, 0, _STRETCH))
    calculate = b.calculator(total.shape)
    for first in range(_STRETCH, depth, _STRETCH):
        more = _row_sums(b, terms.cut(2, first, min(_STRETCH, depth - first)))
        total = calculate(ADD, calculate(MUL, _reaches_bit_30(b, total), -(1024 << 19)), total)
        total = calculate(ADD, total, more)
    return total


def _reaches_bit_30(b: Builder, values: Strided) -> Strided:
    """1 for a value of 2^30 or more, and 0 for a smaller one that is not negative."""
    calculate = b.calculator(values.shape)
    return calculate(Operation.SHR, calculate(SUB, values, 2**29), 30)


def _leading_zeros(b: Builder, sums: Strided) -> Strided:
    zeros = b.temporary(sums.shape, DType.INT32)
    b.unary(sums, zeros, None, operation=Operation.CLZ)
    return zeros


def _softmax_8(b: Builder, source: Strided, target: Strided, exponentials: Array) -> None:
    """Exponentials are Q0.31, their sum is Q12.19, and its reciprocal is found by iteration."""
    column = (*source.shape[:2], 1)
    bits = 8 * target.dtype.size_bytes
    each_class = b.calculator(source.shape)
    maxima = _row_maxima(b, source)

    def look_up(entries: Array) -> Strided:
        result = b.temporary(source.shape, DType.INT32)
        b.binary(SUB, source, maxima, result.centered(127), clamp=word_table(entries[::-1]))
        return result

    # With a second table for the terms of the sum, only one 32-bit tensor is needed at a time.
    powers = None
    if b.limits.keeps_tables and source.elements >= _WORTH_A_TABLE:
        terms = look_up((exponentials.astype(np.int64) + 2**11) >> 12)
    else:
        powers = look_up(exponentials)
        terms = each_class(Operation.SHR, powers, 12)
    sums = _capped_sums(b, terms)

    # Multiplying by 2^headroom serves both to normalise the sum and to undo that at the end.
    each_row = b.calculator(sums.shape)
    headroom = _leading_zeros(b, sums)
    normaliser = each_row(Operation.SHL, 1, headroom)
    reciprocal, shift = _reciprocal(b, each_row(MUL, sums, normaliser, 1)), 30
    if tables.feels_saturation(exponentials, bits):
        below_one = each_row(SUB, reciprocal, _reaches_bit_30(b, reciprocal))
        reciprocal, shift = each_row(ADD, reciprocal, below_one), 31
    shares = each_class(MUL, powers or look_up(exponentials), reciprocal.reshaped(*column), shift)
    scale = Scale(1, 12 + 31 - bits)
    operation, operand = MUL, normaliser
    if scale.shift > 31 and not b.npu.permits.trusts(Setting.NATURAL_MUL):
        operation, operand = Operation.SHR, each_row(SUB, scale.shift, headroom)
    b.binary(operation, shares, operand.reshaped(*column), target, scale, rounding=Rounding.NATURAL)


def _reciprocal(b: Builder, divisor: Strided) -> Strided:
    """1 / `divisor` in Q2.29 for a Q0.31 divisor of at least a half, by Newton's method."""
    (rows,) = divisor.shape
    calculate = b.calculator(divisor.shape)
    slope = calculate(MUL, divisor, -tables.THIRTY_TWO_SEVENTEENTHS, 31)
    if rows == 1:
        return _iterate_one_row(b, divisor, slope)
    estimate = calculate(ADD, slope, tables.FORTY_EIGHT_SEVENTEENTHS)
    for _ in range(tables.ITERATIONS):
        error = calculate(SUB, tables.ONE, calculate(MUL, divisor, estimate, 31))
        correction = calculate(MUL, estimate, error, 31)
        estimate = calculate(ADD, estimate, calculate(MUL, correction, 4))
    return estimate


def _iterate_one_row(b: Builder, divisor: Strided, slope: Strided) -> Strided:
    """Starting an operation is most of its cost here, so estimate + 4 * correction is one sum."""
    steps = [b.temporary((1, 1, 5), DType.INT32) for _ in range(tables.ITERATIONS)]
    estimates = [terms.cut(2, 0, 1).reshaped(1) for terms in steps]
    estimates.append(b.temporary((1,), DType.INT32))
    b.binary(ADD, slope, tables.FORTY_EIGHT_SEVENTEENTHS, estimates[0])
    ones = b.constant(np.full(4, tables.ONE), DType.INT32)
    for terms, estimate, better in zip(steps, estimates, estimates[1:], strict=False):
        errors = b.calculator((4,))(SUB, ones, b.calculator((1,))(MUL, divisor, estimate, 31))
        b.binary(MUL, errors, estimate, terms.cut(2, 1, 4), Scale(1, 31))
        _row_sums(b, terms, better)
    return estimates[-1]


def _softmax_16(b: Builder, source: Strided, target: Strided, step: float) -> None:
    """Both the exponential and the reciprocal come from interpolated tables."""
    column = (*source.shape[:2], 1)
    halfword = full_range(DType.INT16)
    each_class = b.calculator(source.shape)
    differences = each_class(SUB, source, _row_maxima(b, source))
    powers = b.temporary(source.shape, DType.INT16)
    lookup = halfword._replace(table=tables.exponential_table_16())
    exponents = b.temporary(source.shape, DType.INT32)
    b.rescale(differences, exponents, scale_of(step / (10 / 65535), 65535))
    b.binary(ADD, exponents, 32767, powers, clamp=lookup)
    sums = _row_sums(b, powers)

    each_row = b.calculator(sums.shape)
    normaliser = each_row(Operation.SHL, 1, _leading_zeros(b, sums))
    reciprocal = b.temporary(sums.shape, DType.INT16)
    lookup = halfword._replace(table=tables.reciprocal_table_16())
    b.binary(SUB, each_row(MUL, sums, normaliser, 15), 2**16 + 2**15, reciprocal, clamp=lookup)
    shares = each_class(MUL, powers, reciprocal.reshaped(*column))
    b.binary(MUL, shares, normaliser.reshaped(*column), target, Scale(1, 31))


LOWERINGS = (
    Lowering(
        ("SOFTMAX",),
        _softmax,
        "TFLite's own integer steps, as elementwise operations. Two 8-bit classes are a table of"
        " their difference.",
        (CLASSES, BETA, EXTENT),
    ),
)
