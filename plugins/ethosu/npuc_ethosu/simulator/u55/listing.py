"""A command stream as text: one operation a line, with the registers that it uses."""

from __future__ import annotations

from collections.abc import Iterator

from npuc_ethosu.arch.payload import parse_payload
from npuc_ethosu.arch.u55.commands import Code
from npuc_ethosu.simulator.faults import SimulationError
from npuc_ethosu.simulator.maps import SHRAM, FeatureMap, Lattice
from npuc_ethosu.simulator.u55.decoder import decode
from npuc_ethosu.simulator.u55.npu import NPUS
from npuc_ethosu.simulator.u55.operations import (
    UNIT,
    Activation,
    Function,
    Kernel,
    Operands,
    Operation,
    Transfer,
    Window,
)

_REGION_NAMES = {0: "const", 1: "arena", 2: "fast", SHRAM: "shram"}


def listing(payload: bytes) -> list[str]:
    """Each line starts with the index of its word. A fault ends the listing, as its last line."""
    accelerator, stream = parse_payload(payload)
    lines = []
    try:
        for op in decode(stream, NPUS[accelerator]):
            lines.append(f"{op.word:6}  {op.name:12}  {'  '.join(_fields(op))}".rstrip())
    except SimulationError as error:
        lines.append(f"error: {error}")
    return lines


def _fields(op: Operation) -> Iterator[str]:
    if isinstance(op, Kernel):
        yield from _kernel_fields(op)
    elif isinstance(op, Transfer):
        yield f"{_lattice(op.source)} -> {_lattice(op.destination)}"
    elif op.code is not Code.STOP:
        yield str(op.value)


def _kernel_fields(op: Kernel) -> Iterator[str]:
    yield f"ifm={_feature_map(op.ifm)}"
    if op.operands:
        yield from _operand_fields(op.operands)
    yield f"ofm={_feature_map(op.ofm)}"
    if not op.operands:
        yield from _window_fields(op.window)
    if op.weights:
        order = " part-kernel-first" if op.part_kernel_first else ""
        yield f"weights={','.join(map(_lattice, op.weights))}{order}"
        yield f"scales={','.join(map(_lattice, op.scales))}"
    if op.scale:
        yield f"scale={op.scale}"
    yield f"round={op.rounding.name.lower()}"
    yield from _activation_fields(op.activation)
    yield f"block={op.block}"
    ifm_end, ifm2_start, accumulator_start, bits = op.shram
    ifm2 = "" if ifm2_start is None else f"ifm2 {ifm2_start}, "
    yield f"shram=({ifm2}end {ifm_end}, acc{bits} {accumulator_start})"
    yield f"blockdep={op.block_dependency}"


def _operand_fields(operands: Operands) -> Iterator[str]:
    if operands.ifm2:
        yield f"ifm2={_feature_map(operands.ifm2)}"
    elif operands.scalar is not None:
        yield f"scalar={operands.scalar}"
    if operands.swapped:
        yield "swapped"
    if operands.scale_mode:
        operand = "a" if operands.scale_mode == 1 else "b"
        yield f"scale_{operand}={operands.scale_a} {operands.rounding.name.lower()}"
    elif (operands.scale_a, operands.scale_b) != (UNIT, 1):
        yield f"factors={operands.scale_a.multiplier},{operands.scale_b}"


def _window_fields(window: Window) -> Iterator[str]:
    rows, columns, upscale = window
    yield f"kernel={rows.taps}x{columns.taps}"
    if (rows.stride, columns.stride) != (1, 1):
        yield f"stride={rows.stride}x{columns.stride}"
    if (rows.dilation, columns.dilation) != (1, 1):
        yield f"dilation={rows.dilation}x{columns.dilation}"
    if any(window.padding):
        yield f"pad={','.join(map(str, window.padding))}"
    if upscale:
        yield f"upscale={upscale.name.lower()}"


def _activation_fields(activation: Activation) -> Iterator[str]:
    if activation.limits:
        yield f"clamp={activation.limits[0]}..{activation.limits[1]}"
    if activation.table:
        yield f"table={_lattice(activation.table)}"
    elif activation.function is not Function.CLAMP:
        yield activation.function.name.lower()


def _feature_map(feature_map: FeatureMap) -> str:
    first, *others = feature_map.tiles
    text = f"({feature_map.size} {feature_map.element} "
    text += _address(feature_map.region, first.address)
    for rows, columns, address in others:
        text += f" [{rows.start},{columns.start}]={address:#x}"
    if feature_map.brick_stride is None:
        text += f" NHWC y{feature_map.row_stride} x{feature_map.column_stride}"
    else:
        text += f" NHCWB16 y{feature_map.row_stride} c{feature_map.brick_stride}"
    return f"{text} zp{feature_map.zero_point})" if feature_map.zero_point else f"{text})"


def _lattice(lattice: Lattice) -> str:
    region, address, counts, strides = lattice
    repeats = "".join(f"{n} every {s} of " for n, s in zip(counts, strides[:-1], strict=False))
    return f"{_address(region, address)}[{repeats}{counts[-1]}]"


def _address(region: int, address: int) -> str:
    return f"{_REGION_NAMES.get(region, f'region{region}')}+{address:#x}"
