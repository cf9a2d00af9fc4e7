"""TOSA's input and output stages as a kernel's scales, roundings and clamps."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from npuc.ir import Array, DType, Op, Value, tosa
from npuc_ethosu.arch.settings import Setting
from npuc_ethosu.ir.program import Activation, Operation, Rounding, Scale
from npuc_ethosu.ir.scales import UNIT, apply_scale, full_range
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.rules import Lowering, Rule
from npuc_ethosu.lower.strided import Strided

SIGNED = (DType.INT8, DType.INT16, DType.INT32)
_NUDGES = (0, -1, 1, -4, 4, -16, 16, -64, 64, -256, 256)

STORED = Rule(
    "int48",
    "a tensor that is stored",
    "of at most 32 bits",
    "follow the operator with a RESCALE that nothing else reads past",
)


class Stage(NamedTuple):
    """What a kernel does to its result. The zero point is in the view that it writes."""

    scale: Scale = UNIT
    rounding: Rounding = Rounding.DOUBLE
    clamp: Activation | None = None

    def apply(self, values: Array, zero_point: int) -> Array:
        results = apply_scale(values, self.scale, self.rounding) + zero_point
        return results.clip(self.clamp.low, self.clamp.high) if self.clamp else results

    def without_natural_rounding(self) -> Iterator[Stage]:
        """Stages that are nearly the same. Up to a shift of 31, the two roundings are one."""
        multiplier, shift = self.scale
        scales = [Scale(multiplier + nudge, shift) for nudge in _NUDGES]
        if shift > 31:
            scales[1:1] = [Scale((multiplier >> shift - 31) + up, 31) for up in (0, 1)]
        valid = (scale for scale in scales if 0 <= scale.multiplier < 2**31)
        return (self._replace(scale=scale, rounding=Rounding.DOUBLE) for scale in valid)

    def plain(self, target: Strided, largest: int = 2**31) -> Stage:
        """For an elementwise kernel, in which natural rounding is an unconfirmed setting.

        Another stage does as well if it agrees for all values up to `largest`. Both rise with the
        value, so they need comparing only around each step.
        """
        if self.rounding is Rounding.DOUBLE or self.clamp is None:
            return self
        (multiplier, shift), zero_point = self.scale, target.zero_point
        halves = np.arange(self.clamp.low, self.clamp.high + 1) - zero_point - 0.5
        steps = (halves * 2.0**shift / multiplier).clip(-largest, largest).astype(np.int64)
        values = (steps[:, None] + np.arange(-2, 3)).clip(-largest, largest)
        expected = self.apply(values, zero_point)
        others = self.without_natural_rounding()
        return next(
            (s for s in others if np.array_equal(s.apply(values, zero_point), expected)), self
        )


def stage_of(multiplier: int, shift: int, rounds_twice: bool, clamp: Activation | None) -> Stage:
    """With no factor of two that the multiplier and the shift share, if they round once."""
    if rounds_twice and shift > 31 and multiplier:
        return Stage(Scale(multiplier, shift), Rounding.DOUBLE, clamp)
    common = min(shift, (multiplier & -multiplier).bit_length() - 1) if multiplier else shift
    scale = Scale(multiplier >> common, shift - common)
    return Stage(scale, Rounding.NATURAL if scale.shift > 31 else Rounding.DOUBLE, clamp)


def output_clamp(op: Op) -> Activation | None:
    """None for int32, which the hardware does not clamp."""
    return Activation(*tosa.output_bounds(op)) if op.output.dtype.size_bytes <= 2 else None


def output_stage(op: Op) -> Stage:
    output = tosa.options(op).output
    return stage_of(output.multiplier, output.shift, output.rounds_twice, output_clamp(op))


def output_of(op: Op, b: Builder) -> Strided:
    """New room for the result."""
    STORED.require(op.output.dtype is not DType.INT64, "int48")
    return b.write(op.output).centered(tosa.options(op).output.zero_point)


def aligned(op: Op, b: Builder, values: list[Value]) -> tuple[list[Strided], Strided]:
    """The operands and the result of an elementwise operator, each with its zero point."""
    STORED.require(all(v.dtype is not DType.INT64 for v in (*values, op.output)), "int48")
    sources, target = b.aligned(values, op.output)
    options = tosa.options(op)
    zero_points = options.a.zero_point, options.b.zero_point
    centered = [each.centered(zp) for each, zp in zip(sources, zero_points, strict=False)]
    return centered, target.centered(options.output.zero_point)


def magnitude(place: Strided) -> int:
    return max(abs(end - place.zero_point) for end in place.dtype.limits)


def widened(b: Builder, source: Strided, stage: tosa.Input | None = None) -> Strided:
    """The operand as int32, after its input stage."""
    if stage and stage.headroom:
        source = widened(b, source, tosa.Input(multiplier=1 << stage.headroom))
    scaling = (
        stage_of(stage.multiplier, stage.shift, stage.rounds_twice, None) if stage else Stage()
    )
    if source.dtype is DType.INT32 and scaling.scale == UNIT:
        return source
    target = b.temporary(source.shape, DType.INT32)
    rescale(b, source, target, scaling)
    return target


def rescale(
    b: Builder, source: Strided, target: Strided, stage: Stage, largest: int = 2**31
) -> None:
    """Between any two types. Only a shift can scale into int32, or from it."""
    if DType.INT32 not in (source.dtype, target.dtype):
        scale, rounding, clamp = stage.plain(target, magnitude(source))
        b.unary(source, target, scale, clamp, rounding)
        return
    if stage.scale.multiplier > source.dtype.limits[1]:
        source, largest = widened(b, source), magnitude(source)
    (multiplier, shift), rounding, clamp = stage.plain(target, largest)
    if rounding is Rounding.DOUBLE or b.npu.permits.allows(Setting.NATURAL_MUL):
        b.binary(Operation.MUL, source, multiplier, target, Scale(1, shift), clamp, rounding)
    else:
        _rescale_by_summing(b, widened(b, source), target, stage)


def _rescale_by_summing(b: Builder, words: Strided, target: Strided, stage: Stage) -> None:
    """A sum of one term is slow, but natural rounding is no setting of its own there."""
    count, most = target.elements, b.limits.max_extent
    terms = b.reshape(words.broadcast(target.shape), 1, count, 1)
    results = b.temporary(terms.shape, target.dtype, target.zero_point)
    for first in range(0, count, most):
        ifm, ofm = (
            each.cut(1, first, min(most, count - first)).view() for each in (terms, results)
        )
        b.emit(
            Operation.REDUCE_SUM, ifm, ofm, stage.clamp, scale=stage.scale, rounding=stage.rounding
        )
    b.copy(results.reshaped(*target.shape), target)


def finishing(
    b: Builder, target: Strided, stage: Stage, run: Callable[[Strided, Stage], None], largest: int
) -> None:
    """For kernels that always round twice, and that can scale only into a narrow type."""
    stage = stage.plain(target, largest)
    if stage.rounding is Rounding.DOUBLE and (stage.clamp or stage.scale == UNIT):
        run(target, stage)
    else:
        words = b.temporary(target.shape, DType.INT32)
        run(words, Stage())
        rescale(b, words, target, stage, largest)


def is_unscaled(stage: Stage, target: Strided) -> bool:
    is_whole = stage.clamp in (None, full_range(target.dtype))
    return stage.scale == UNIT and is_whole and not target.zero_point


def lowering(names: str, run: Callable[[Op, Builder], None], method: str, *rules: Rule) -> Lowering:
    kinds = tuple(map(tosa.kind, names.split()))
    return Lowering(kinds, run, method, rules, SIGNED, quantized=False)
