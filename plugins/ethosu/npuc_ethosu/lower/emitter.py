"""Writes kernels over strided views of any rank and size, and makes room for their results."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from npuc.ir import Array, DType, Shape, SourceOp
from npuc_ethosu.arch import Architecture
from npuc_ethosu.arch.settings import Setting
from npuc_ethosu.arch.unconfirmed import (
    NATURAL_ROUNDING,
    has_narrow_int16_sums,
    has_pool_zero_point,
    needs_natural_rounding,
)
from npuc_ethosu.ir.program import (
    Activation,
    Kernel,
    OperandScales,
    Operation,
    Program,
    Rounding,
    Scalar,
    Scale,
    Size,
    Tensor,
    View,
    Window,
)
from npuc_ethosu.ir.scales import UNIT, full_range
from npuc_ethosu.ir.views import make_view
from npuc_ethosu.lower.patterns import shuffles, transposes
from npuc_ethosu.lower.patterns.tiling import boxes, pixel_boxes
from npuc_ethosu.lower.patterns.weights import uniform_weights
from npuc_ethosu.lower.patterns.zero_points import with_byte_zero_points
from npuc_ethosu.lower.rules import CONFIRMED, KERNEL_COUNT, MAX_KERNELS
from npuc_ethosu.lower.strided import Strided, dense, size_of

_SCALED = (Operation.ADD, Operation.SUB, Operation.MUL)
_FEW_PIXELS = 4


class Emitter:
    """Writes `program`. With `for_size`, kernels that need less memory go before the fastest."""

    def __init__(self, npu: Architecture, *, for_size: bool) -> None:
        self.npu = npu
        self.limits = npu.limits
        self.for_size = for_size
        self.program = Program()
        self._name = ""
        self._sources: tuple[SourceOp, ...] = ()
        self._first_kernel = 0

    def can(self, *operations: Operation) -> bool:
        """For those that not every generation has."""
        return self.limits.operations.issuperset(operations)

    def begin(self, name: str, sources: tuple[SourceOp, ...]) -> None:
        """Credits the kernels that follow to `sources`, and names their temporaries."""
        self._name, self._sources = name, sources
        self._first_kernel = len(self.program.kernels)

    def temporary(self, shape: Shape, dtype: DType, zero_point: int = 0) -> Strided:
        name = f"{self._name}/{len(self.program.kernels) - self._first_kernel}"
        return dense(Tensor(name, size_of(shape), dtype), shape, zero_point)

    def constant(self, data: Array | int, dtype: DType, zero_point: int = 0) -> Strided:
        array = np.asarray(data, dtype.numpy)
        tensor = Tensor(f"{self._name}/constant", size_of(array.shape), dtype, data=array)
        return dense(tensor, array.shape, zero_point)

    def packed(self, place: Strided) -> Strided:
        """A dense copy."""
        result = self.temporary(place.shape, place.dtype, place.zero_point)
        self.copy(place, result)
        return result

    def reshape(self, place: Strided, *shape: int) -> Strided:
        """A view where strides allow it, and otherwise a copy."""
        return place.try_reshape(shape) or self.packed(place).reshaped(*shape)

    def reshape_for_kernel(self, place: Strided, *shape: int) -> Strided:
        """Like `reshape`, with the last axis side by side."""
        result = place.try_reshape(shape)
        return result if result and result.has_dense_depth else self.packed(place).reshaped(*shape)

    def emit(
        self, operation: Operation, ifm: View, ofm: View, clamp: Activation | None, **fields: Any
    ) -> None:
        """Adds one kernel; `fields` are the rest of `Kernel`'s."""
        kernels = self.program.kernels
        KERNEL_COUNT.require(len(kernels) - self._first_kernel < MAX_KERNELS, "greater")
        activation = clamp or full_range(ofm.dtype)
        kernel = Kernel(operation, ifm, ofm, activation, sources=self._sources, **fields)
        if self.npu.permits.conservative:
            self._require_confirmed(kernel)
        kernels += [kernel] if self.limits.int16_zero_points else with_byte_zero_points(kernel)

    def _require_confirmed(self, kernel: Kernel) -> None:
        """For the settings that no transform can take out of a kernel."""
        needed = [Setting.NARROW_INT16_SUMS] if has_narrow_int16_sums(kernel) else []
        height, width = kernel.window.height, kernel.window.width
        fits = height <= self.limits.max_window_height
        fits = fits and height * width <= self.limits.max_window_area
        is_global = kernel.ofm.shape[:2] == (1, 1) and min(height, width) > 1
        if has_pool_zero_point(kernel) and not (fits or is_global):
            needed.append(Setting.POOL_ZERO_POINT)
        for setting in needed:
            CONFIRMED.require(self.npu.permits.allows(setting), setting.key)

    def unary(
        self,
        source: Strided,
        target: Strided,
        scale: Scale | None = UNIT,
        clamp: Activation | None = None,
        rounding: Rounding = Rounding.DOUBLE,
        operation: Operation = Operation.AVERAGE_POOL,
    ) -> None:
        """Scales `source`, which is broadcast. A 1x1 average pool does nothing else."""
        for ofm, ifm in boxes((target, source.broadcast(target.shape)), self.limits.max_extent):
            self.emit(operation, ifm, ofm, clamp, scale=scale, rounding=rounding)

    def copy(self, source: Strided, target: Strided) -> None:
        source = source.broadcast(target.shape)
        if source.dtype.size_bytes > self.limits.max_pool_bytes:
            source, target = source.parts(DType.INT16), target.parts(DType.INT16)
            if source.strides[-2:] == target.strides[-2:] == (2, 1):
                shape = (*target.shape[:-2], 2 * target.shape[-2])
                source, target = source.reshaped(*shape), target.reshaped(*shape)
        shuffle, swap = shuffles.find(source.raw, target.raw), None
        if self.can(Operation.TRANSPOSE):
            swap = transposes.find(source.raw, target.raw)
        # A shuffle can be part of a cascade, and a transposition cannot.
        if swap and not (shuffle and (self.for_size or shuffle.cycles < swap.cycles)):
            for ifm, ofm in swap.boxes(self.limits.max_extent):
                self.emit(Operation.TRANSPOSE, ifm, ofm, None)
        elif shuffle:
            self.shuffle(shuffle)
        else:
            self.unary(source.raw, target.raw)

    def shuffle(self, shuffle: shuffles.Shuffle) -> None:
        source, target, picks = shuffle
        self.mix(source, target, np.eye(source.shape[-2] * source.shape[-1], dtype=np.int16)[picks])

    def mix(self, source: Strided, target: Strided, matrix: Array, bias: Array | int = 0) -> None:
        """Multiplies each [planes, depth] of `source` by `matrix`, whose rows are the outputs."""
        planes, depth = source.shape[-2:]
        weights = uniform_weights(matrix.reshape(-1, 1, planes, depth), bias=bias)
        for ifm, ofm in pixel_boxes(source, target, self.limits.max_extent):
            self.emit(Operation.CONV, ifm, ofm, None, window=Window(width=planes), weights=weights)

    def fill(self, targets: Sequence[Strided], stored: int) -> None:
        """Copies one pixel to all of theirs. It comes from flash only once, if they are many."""
        if not targets:
            return
        depth = max(target.shape[-1] for target in targets)
        pixel = self.constant(np.full(depth, stored), targets[0].dtype)
        if sum(target.elements // target.shape[-1] for target in targets) > _FEW_PIXELS:
            pixel = self.packed(pixel)
        for target in targets:
            self.copy(pixel.cut(0, 0, target.shape[-1]), target)

    def binary(
        self,
        operation: Operation,
        left: Strided | int,
        right: Strided | int,
        target: Strided,
        scale: Scale = UNIT,
        clamp: Activation | None = None,
        rounding: Rounding = Rounding.DOUBLE,
        operand_scales: OperandScales | None = None,
    ) -> Strided:
        """Combines two operands of one type, broadcasting either, and returns `target`."""
        dtype = next(each.dtype for each in (left, right) if isinstance(each, Strided))
        operands = [
            (self.constant(each, dtype) if isinstance(each, int) else each).broadcast(target.shape)
            for each in (left, right)
        ]
        if operation in _SCALED and needs_natural_rounding(rounding, scale):
            setting = NATURAL_ROUNDING[operation]
            CONFIRMED.require(self.npu.permits.allows(setting), setting.key)
        for ofm, *inputs in boxes((target, *operands), self.limits.max_extent):
            swap = _broadcast_rank(inputs[1]) > _broadcast_rank(inputs[0])
            self.emit(
                operation,
                inputs[swap],
                ofm,
                clamp,
                ifm2=_second_operand(inputs[not swap], self.limits.max_scalar_bytes),
                swap=swap,
                scale=scale if operation in _SCALED else None,
                operand_scales=operand_scales or OperandScales(),
                rounding=rounding,
            )
        return target

    def rescale(
        self, source: Strided, target: Strided, scale: Scale, clamp: Activation | None = None
    ) -> None:
        """Scales with double rounding, between any two types."""
        if source.dtype is not DType.INT32 and target.dtype is not DType.INT32:
            self.unary(source, target, scale, clamp)
            return
        # A 32-bit operation only shifts, so the multiplier has to be an operand.
        if source.dtype is not DType.INT32:
            wide = target if scale == UNIT else self.temporary(source.shape, DType.INT32)
            source = self.binary(Operation.ADD, source, 0, wide)
            if scale == UNIT:
                return
        self.binary(Operation.MUL, source, scale.multiplier, target, Scale(1, scale.shift), clamp)

    def calculator(self, shape: Shape) -> Callable[..., Strided]:
        """A `binary` that makes its own int32 result of `shape`, for writing out formulas."""

        def calculate(
            operation: Operation, left: Strided | int, right: Strided | int, shift: int = 0
        ) -> Strided:
            result = self.temporary(shape, DType.INT32)
            return self.binary(
                operation, left, right, result, Scale(1, shift), rounding=Rounding.NATURAL
            )

        return calculate


def _unrepeated(view: View) -> tuple[int, int, int]:
    height, width, depth = view.shape
    return height if view.stride_y else 1, width if view.stride_x else 1, depth


def _broadcast_rank(view: View) -> tuple[int, int, bool]:
    """Orders operands by their claim to be the first, which cannot be broadcast along depth."""
    height, width, depth = _unrepeated(view)
    return depth, height * width, view.tensor.data is None


def _second_operand(view: View, max_scalar_bytes: int) -> View | Scalar:
    shape = Size(*_unrepeated(view))
    data = view.tensor.data
    if data is not None and shape == (1, 1, 1) and view.dtype.size_bytes <= max_scalar_bytes:
        return Scalar(int(data.flat[view.offset]), view.dtype, view.zero_point)
    return make_view(view, shape, view.offset, view.stride_y, view.stride_x)
