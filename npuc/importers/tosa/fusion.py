"""Fuses RESCALEs and CLAMPs into the operators beside them, so that no int32 tensor is left.

TOSA spells a quantized ADD as two RESCALEs to int32, an ADD, and a RESCALE back.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from npuc.importers.tosa.ranges import Ranges, fits_32_bits
from npuc.importers.views import remove_unused
from npuc.ir import DType, Function, Op, Rewriter, Value, constant, tosa
from npuc.ir.tosa import Input, Output
from npuc.ir.windows import dilated

_NARROW = (DType.INT8, DType.INT16)
_WIDE = (DType.INT32, DType.INT64)
_VIEWS = ("RESHAPE", "TRANSPOSE")
_ARITHMETIC = ("RESCALE", "ABS", "ADD", "SUB", "MUL", "MAXIMUM", "MINIMUM")
_SCALES_INPUTS = (*_ARITHMETIC, "EQUAL", "GREATER", "GREATER_EQUAL")
_SCALES_OUTPUT = (*_ARITHMETIC, "CONV", "TRANSPOSE_CONV", "MATMUL", "RESIZE", "SUM", "TABLE")
_WINDOWS = ("CONV", "AVERAGE_POOL", "MAX_POOL")


def fuse(function: Function) -> None:
    ranges = Ranges()
    with Rewriter(function) as rw:
        for op in function.ops:
            if op.kind in _VIEWS:
                op = _widen_after_moving(op, rw) or op
            elif tosa.name_of(op):
                _drop_wrapping(op, ranges, rw)
                _take_in_rescales(op, ranges, rw)
                _read_past_crop(op, rw)
                op = _merge_sums(op, rw) or _merge_into_producer(op, ranges, rw) or op
            ranges.note(op)
    remove_unused(function)


def _only_for(op: Op, value: Value, rw: Rewriter) -> Op | None:
    """The producer of a value that nothing else needs."""
    return value.producer if list(value.users) == [op] and not rw.is_result(value) else None


def _widening(value: Value) -> Op | None:
    """The RESCALE that makes an int32 of narrower integers, with one scale."""
    op = value.producer
    if op is None or tosa.name_of(op) != "RESCALE" or len(op.inputs) > 1:
        return None
    return op if value.dtype is DType.INT32 and op.input(0).dtype in _NARROW else None


def _widen_after_moving(move: Op, rw: Rewriter) -> Op | None:
    """Fewer bytes move, and the RESCALE comes next to the operator that it is for."""
    rescale = _widening(move.input(0))
    if rescale is None:
        return None
    source, result = rescale.input(0), move.output
    moved = Value(f"{result.name}/narrow", replace(result.type, dtype=source.dtype))
    last = Op(rescale.kind, (moved,), (result,), rescale.attrs, sources=rescale.sources)
    rw.replace([move], [Op(move.kind, (source, *move.inputs[1:]), (moved,), move.attrs), last])
    return last


def _drop_wrapping(op: Op, ranges: Ranges, rw: Rewriter) -> None:
    """To keep only the low bits of a result takes an NPU many operations."""
    name = tosa.name_of(op)
    if name not in ("WRAPPING_MUL", "LEFT_SHIFT") or op.output.dtype is not DType.INT32:
        return
    amounts = op.input(1).data
    if not fits_32_bits(ranges.unscaled(op)):
        return
    if name == "LEFT_SHIFT":
        if amounts is None or not 0 <= amounts.min() <= amounts.max() < 31:
            return
        rw.set_input(op, 1, constant(op.input(1).name, 1 << amounts, DType.INT32))
    op.kind = tosa.kind("MUL")


def _take_in_rescales(op: Op, ranges: Ranges, rw: Rewriter) -> None:
    """Widening an input is cheap, so it is done again for each reader."""
    name = tosa.name_of(op)
    if name not in (*_SCALES_INPUTS, "SUM"):
        return
    for index in range(1 + (name in tosa.BINARY)):
        rescale, options = _widening(op.input(index)), tosa.options(op)
        if rescale is None or options[index] != Input() or not fits_32_bits(ranges.scaled(rescale)):
            continue
        stage = _as_input(rescale)
        if stage and not (name == "SUM" and stage.is_scaled):
            rw.set_input(op, index, rescale.input(0))
            rw.set_attrs(op, options._replace(b=stage) if index else options._replace(a=stage))
            op.sources = tuple(dict.fromkeys((*op.sources, *rescale.sources)))


def _as_input(rescale: Op) -> Input | None:
    """An input stage has room for a power of two and then one scale, as TFLite's ADD needs."""
    first, output = tosa.options(rescale).a, tosa.options(rescale).output
    gain, rest = divmod(first.multiplier << first.headroom, 1 << first.shift)
    if rest or gain.bit_count() != 1 or (first.rounds_twice and first.shift > 31):
        return None
    stage = Input(first.zero_point, gain.bit_length() - 1, *output[:3])
    if stage.shift <= 31:
        stage = stage._replace(rounds_twice=False)
    return stage if stage.is_scaled or stage.rounds_twice else Input(first.zero_point)


def _read_past_crop(op: Op, rw: Rewriter) -> None:
    """TOSA's windows must end at the edge, so exporters slice off the rest. Ours need not."""
    crop = op.input(0).producer
    if tosa.name_of(op) not in _WINDOWS or crop is None or crop.kind != "SLICE":
        return
    whole, part, begin = crop.input(0).shape, crop.output.shape, crop.input(1).data
    if begin is None or np.any(begin) or whole[::3] != part[::3]:
        return
    for axis, slide in enumerate(tosa.options(op)[3:], 1):
        assert isinstance(slide, tosa.Slide)
        reach = (slide.outputs - 1) * slide.stride + dilated(slide.size, slide.dilation)
        if whole[axis] > part[axis] < reach - slide.before:
            return
    rw.set_input(op, 0, crop.input(0))


def _merge_sums(op: Op, rw: Rewriter) -> Op | None:
    inner = _only_for(op, op.input(0), rw)
    if tosa.name_of(op) != "SUM" or inner is None or inner.kind != op.kind:
        return None
    if tosa.options(inner).output != Output() or inner.output.dtype is not DType.INT32:
        return None
    axes = np.union1d(*(each.input(1).data for each in (inner, op)))  # type: ignore[arg-type]
    inputs = inner.input(0), constant(op.input(1).name, axes, DType.INT32)
    options = tosa.options(op)._replace(a=tosa.options(inner).a)
    merged = Op(op.kind, inputs, op.outputs, options)
    rw.replace([inner, op], [merged])
    return merged


def _merge_into_producer(rescale: Op, ranges: Ranges, rw: Rewriter) -> Op | None:
    """The producer takes the RESCALE as its output stage, even from before a reshape."""
    if tosa.name_of(rescale) != "RESCALE" or tosa.options(rescale).a != Input():
        return None
    source, result, scales = rescale.input(0), rescale.output, rescale.inputs[1:]
    inner = _only_for(rescale, source, rw)
    move = inner if inner and inner.kind in _VIEWS and source.dtype in _WIDE else None
    if move:
        if scales and (move.kind != "RESHAPE" or move.input(0).shape[-1:] != source.shape[-1:]):
            return None
        inner = _only_for(move, move.input(0), rw)
    output = _combined(inner, rescale, ranges) if inner else None
    if inner is None or output is None:
        return None
    flat = [constant(v.name, np.ravel(v.data), v.dtype) for v in scales if v]  # type: ignore[arg-type]
    merged = Op(
        inner.kind, (*inner.inputs, *flat), (result,), tosa.options(inner)._replace(output=output)
    )
    if move is None:
        rw.replace([inner, rescale], [merged])
        return merged
    merged.outputs = (Value(move.input(0).name, replace(inner.output.type, dtype=result.dtype)),)
    moved = Op(move.kind, (merged.output, *move.inputs[1:]), (result,), move.attrs)
    rw.replace([inner, move, rescale], [merged, moved])
    return moved


def _combined(inner: Op, rescale: Op, ranges: Ranges) -> Output | None:
    """The one output stage that does what those of the two operators do, if there is one."""
    name = tosa.name_of(inner)
    if name not in (*_SCALES_OUTPUT, *_WINDOWS):
        return None
    first, second = tosa.options(inner).output, tosa.options(rescale).output
    is_by_channel = len(rescale.inputs) > 1
    is_clamp = second == Output(low=second.low, high=second.high) and not is_by_channel
    if is_clamp and inner.output.dtype is rescale.output.dtype:
        low, high = (min(max(end, second.low), second.high) for end in tosa.output_bounds(inner))
        return first._replace(low=low, high=high) if inner.output.dtype in _NARROW else None
    is_plain = first == Output() and tosa.output_scales(inner)[0].ndim == 0
    if not is_plain or inner.output.dtype not in _WIDE or name not in _SCALES_OUTPUT:
        return None
    if name in ("MUL", "ABS") and not fits_32_bits(ranges.unscaled(inner)):
        return None
    if is_by_channel:
        fits = rescale.input(1).shape[-1] == rescale.input(1).type.elements and name.endswith(
            "CONV"
        )
        return second if fits else None
    return second
