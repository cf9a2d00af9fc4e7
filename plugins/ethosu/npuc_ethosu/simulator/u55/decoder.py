"""Turns a command stream into operations, reading just the registers that each one uses."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from npuc_ethosu.arch.u55.commands import KERNEL_OPERATIONS, Code, ElementwiseMode, PoolMode, unpack
from npuc_ethosu.arch.words import FIRST_REGISTER
from npuc_ethosu.simulator.faults import CommandError, SimulationError, unconfirmed
from npuc_ethosu.simulator.maps import (
    BRICK,
    INT8,
    INT16,
    INT32,
    INTERNAL,
    UINT8,
    Element,
    FeatureMap,
    Lattice,
    Tile,
    extent,
)
from npuc_ethosu.simulator.operations import Axis, Transfer, Upscale, Window
from npuc_ethosu.simulator.sizes import Size, ceil_div
from npuc_ethosu.simulator.u55.npu import Npu
from npuc_ethosu.simulator.u55.operations import (
    Activation,
    Control,
    Function,
    Kernel,
    Operands,
    Operation,
    Rounding,
    Scale,
    Shram,
)
from npuc_ethosu.simulator.u55.registers import Registers, choice

_POOL_NAMES = ("MAX_POOL", "AVERAGE_POOL", "REDUCE_SUM")
_UNARY = ("LRELU", "ABS", "CLZ")
_NEVER_SCALED = ("MAX_POOL", "MIN", "MAX", "CLZ", "SHR", "SHL")
_CLIP_RANGES = {0: None, 2: UINT8, 3: INT8, 5: INT16}
_TABLE_SLOT_BYTES = 256
# By the type that indexes the table, and the OFM's.
_TABLE_BYTES = {(INT8, INT8): 256, (UINT8, UINT8): 256, (INT8, INT32): 1024, (INT16, INT16): 2048}
_LARGEST_PARAMETER = {Code.CONV: 0, Code.DEPTHWISE: 0, Code.DMA_START: 0, Code.DMA_WAIT: 1}
_LARGEST_PARAMETER |= {Code.KERNEL_WAIT: 3, Code.PMU_MASK: 1}


class _MapCodes(NamedTuple):
    """The registers of one feature map."""

    region: Code
    precision: Code
    zero_point: Code
    width0_m1: Code
    height0_m1: Code
    height1_m1: Code
    base0: Code
    stride_x: Code
    stride_y: Code
    stride_c: Code


_IFM, _IFM2, _OFM = (
    _MapCodes(*(Code[f"{name}_{field.upper()}"] for field in _MapCodes._fields))
    for name in ("IFM", "IFM2", "OFM")
)


def decode(stream: bytes, npu: Npu) -> Iterator[Operation]:
    """The stream's actions in order, up to and including its STOP."""
    registers = Registers(npu)
    for word, (code, value) in unpack(stream):
        if code >= FIRST_REGISTER:
            registers.values[code] = value
            continue
        try:
            yield _action(registers, word, code, value)
        except CommandError as fault:
            raise fault.at(code.name, word) from None
        if code is Code.STOP:
            return
    raise SimulationError("the Ethos-U command stream ends without a STOP")


def _action(registers: Registers, word: int, code: Code, value: int) -> Operation:
    if value > _LARGEST_PARAMETER.get(code, value):
        raise CommandError(f"its parameter is {value}, which does not fit its field")
    if code in KERNEL_OPERATIONS:
        return _kernel(registers, word, code, value)
    if code is Code.DMA_START:
        return _transfer(registers, word)
    return Control(word, code, value)


def _kernel(registers: Registers, word: int, code: Code, mode: int) -> Kernel:
    name = _kernel_name(code, mode)
    size = _size(registers, Code.OFM_HEIGHT_M1, Code.OFM_WIDTH_M1, Code.OFM_DEPTH_M1)
    ofm = _feature_map(registers, _OFM, size)
    window = _window(registers, code)
    ifm = _feature_map(registers, _IFM, _ifm_size(registers, size, window))
    operands = _operands(registers, name, ifm) if code is Code.ELEMENTWISE else None
    weights: tuple[Lattice, ...] = ()
    scales: tuple[Lattice, ...] = ()
    cores = _cores(registers)
    if code in (Code.CONV, Code.DEPTHWISE):
        weights = _streams(registers, Code.WEIGHT_REGION, Code.WEIGHT_BASE, cores, size.depth)
        scales = _streams(registers, Code.SCALE_REGION, Code.SCALE_BASE, cores, size.depth)
    return Kernel(
        word=word,
        name=name,
        ifm=ifm,
        ofm=ofm,
        window=window,
        operands=operands,
        weights=weights,
        scales=scales,
        part_kernel_first=code is Code.CONV and bool(registers[Code.KERNEL_STRIDE] & 4),
        scale=_global_scale(registers, name),
        rounding=choice(Rounding, registers[Code.OFM_PRECISION] >> 14, "the OFM's rounding"),
        activation=_activation(registers, ofm.element),
        block=_size(
            registers, Code.OFM_BLK_HEIGHT_M1, Code.OFM_BLK_WIDTH_M1, Code.OFM_BLK_DEPTH_M1
        ),
        shram=_shram(registers, operands),
        block_dependency=registers[Code.BLOCKDEP],
    )


def _kernel_name(code: Code, mode: int) -> str:
    if code is Code.POOL:
        return _POOL_NAMES[choice(PoolMode, mode, "its mode")]
    if code is Code.ELEMENTWISE:
        return choice(ElementwiseMode, mode, "its mode").name
    return code.name


def _size(registers: Registers, height: Code, width: Code, depth: Code) -> Size:
    return Size(registers[height] + 1, registers[width] + 1, registers[depth] + 1)


def _cores(registers: Registers) -> int:
    npu = registers.npu
    if npu.is_u65 and registers[Code.PARALLEL_MODE] + 1 != npu.cores:
        raise CommandError(f"PARALLEL_MODE does not match the NPU's {npu.cores} core(s)")
    return npu.cores


def _window(registers: Registers, code: Code) -> Window:
    upscale = choice(Upscale, registers[Code.IFM_UPSCALE], "IFM_UPSCALE")
    if code is Code.ELEMENTWISE:
        return Window(upscale=upscale)
    bits = registers[Code.KERNEL_STRIDE]
    if bits & 0x20:
        raise unconfirmed("KERNEL_STRIDE asks for 4x4 sub-kernels")
    rows = Axis(
        span=registers[Code.KERNEL_HEIGHT_M1] + 1,
        stride=1 + (bits >> 1 & 1) + 2 * (bits >> 9 & 1),
        dilation=1 + (bits >> 4 & 1),
        pad_before=registers[Code.IFM_PAD_TOP],
        pad_after=registers[Code.IFM_PAD_BOTTOM],
    )
    columns = Axis(
        span=registers[Code.KERNEL_WIDTH_M1] + 1,
        stride=1 + (bits & 1) + 2 * (bits >> 6 & 1),
        dilation=1 + (bits >> 3 & 1),
        pad_before=registers[Code.IFM_PAD_LEFT],
        pad_after=registers[Code.IFM_PAD_RIGHT],
    )
    return Window(rows, columns, upscale)


def _ifm_size(registers: Registers, ofm: Size, window: Window) -> Size:
    """No register holds the IFM's height or width: they follow from the OFM and the window."""
    factor = 2 if window.upscale else 1
    height = ceil_div(window.rows.reach(ofm.height), factor)
    width = ceil_div(window.columns.reach(ofm.width), factor)
    if height < 1 or width < 1:
        raise CommandError(f"the padding {window.padding} leaves no IFM")
    return Size(height, width, registers[Code.IFM_DEPTH_M1] + 1)


def _element(registers: Registers, codes: _MapCodes) -> Element:
    precision = registers[codes.precision]
    log2_bytes = precision >> (1 if codes is _OFM else 2) & 3
    element = Element(bool(precision & 1), 1 << log2_bytes)
    if element.size_bytes > 2 and element != INT32:
        raise CommandError(f"{codes.precision.name} asks for {element}, which the NPU lacks")
    return element


def _feature_map(registers: Registers, codes: _MapCodes, size: Size) -> FeatureMap:
    element = _element(registers, codes)
    bricks = registers[codes.precision] & 0x40
    return FeatureMap(
        region=registers[codes.region],
        element=element,
        zero_point=registers.number(codes.zero_point, element.signed),
        size=size,
        tiles=tuple(_tiles(registers, codes, size)),
        row_stride=registers.stride(codes.stride_y),
        column_stride=BRICK * element.size_bytes if bricks else registers.stride(codes.stride_x),
        brick_stride=registers.stride(codes.stride_c) if bricks else None,
    )


def _tiles(registers: Registers, codes: _MapCodes, size: Size) -> Iterator[Tile]:
    width = min(registers[codes.width0_m1] + 1, size.width)
    sides = (range(width), codes.height0_m1), (range(width, size.width), codes.height1_m1)
    for side, (columns, height_code) in enumerate(sides):
        if columns:
            height = min(registers[height_code] + 1, size.height)
            yield Tile(range(height), columns, registers[codes.base0 + side])
            if height < size.height:
                yield Tile(range(height, size.height), columns, registers[codes.base0 + side + 2])


def _operands(registers: Registers, name: str, ifm: FeatureMap) -> Operands:
    if name in _UNARY:
        return Operands()
    element = _element(registers, _IFM2)
    if element.size_bytes != ifm.element.size_bytes:
        raise CommandError(f"the IFM is {ifm.element} but IFM2 is {element}")
    broadcast = registers[Code.IFM2_BROADCAST]
    operands = Operands(swapped=bool(broadcast & 0x40))
    if broadcast & 0x80:
        operands = operands._replace(scalar=_scalar(registers, element))
    else:
        size = Size(*(1 if broadcast >> axis & 1 else n for axis, n in enumerate(ifm.size)))
        operands = operands._replace(ifm2=_feature_map(registers, _IFM2, size))
    return _with_scales(registers, operands) if name in ("ADD", "SUB") else operands


def _scalar(registers: Registers, element: Element) -> int:
    value = registers.number(Code.IFM2_SCALAR, element.signed)
    low, high = element.limits
    if element == INT32:
        raise unconfirmed("IFM2_SCALAR is used with int32")
    if not low <= value <= high:
        raise CommandError(f"IFM2_SCALAR is {value}, which is no {element}")
    return value - registers.number(Code.IFM2_ZERO_POINT, element.signed)


def _with_scales(registers: Registers, operands: Operands) -> Operands:
    precision = registers[Code.IFM_PRECISION]
    mode, scale_a = precision >> 8 & 3, registers.scale(Code.OPA_SCALE)
    if mode == 3:
        raise CommandError("the operand scale mode has the reserved value 3")
    if mode == 0:
        if scale_a.shift or scale_a.multiplier > 0xFFFF:
            raise CommandError(f"OPA_SCALE is {scale_a}, but scale mode 0 takes a 16-bit factor")
        return operands._replace(scale_a=scale_a, scale_b=registers[Code.OPB_SCALE])
    rounding = choice(Rounding, precision >> 14, "the operands' rounding")
    return operands._replace(scale_mode=mode, scale_a=scale_a, rounding=rounding)


def _streams(
    registers: Registers, region: Code, base: Code, cores: int, depth: int
) -> tuple[Lattice, ...]:
    """Each core's weights, or its scales. A length's code follows that of its base."""
    second = base + Code.WEIGHT1_BASE - Code.WEIGHT_BASE
    if cores > depth and registers[second + 1]:
        raise CommandError(f"the second core has no channel, but {Code(second + 1).name} is not 0")
    bases = (base, second)[: min(cores, depth)]
    return tuple(extent(registers[region], registers[at], registers[at + 1]) for at in bases)


def _global_scale(registers: Registers, name: str) -> Scale | None:
    if name in _NEVER_SCALED or not registers[Code.OFM_PRECISION] & 0x100:
        return None
    return registers.scale(Code.OFM_SCALE)


def _activation(registers: Registers, ofm: Element) -> Activation:
    bits = registers[Code.ACTIVATION]
    if bits >> 12 not in _CLIP_RANGES:
        raise CommandError(f"the clip range has the reserved value {bits >> 12}")
    clip, number = _CLIP_RANGES[bits >> 12], bits & 0x1F
    slot = number - Function.TABLE
    function = Function.TABLE if 0 <= slot < 8 else choice(Function, number, "the activation")
    clipped = clip or ofm
    table = _table(registers.npu, slot, clipped, ofm) if function is Function.TABLE else None
    if clipped == INT32:
        return Activation(function, None, clip, table)
    low = max(registers.number(Code.ACTIVATION_MIN, clipped.signed), clipped.limits[0])
    high = min(registers.number(Code.ACTIVATION_MAX, clipped.signed), clipped.limits[1])
    if low > high:
        raise CommandError(f"the activation's minimum {low} is above its maximum {high}")
    return Activation(function, (low, high), clip, table)


def _table(npu: Npu, slot: int, index: Element, ofm: Element) -> Lattice:
    if (index, ofm) not in _TABLE_BYTES:
        raise unconfirmed(f"a table maps {index} to {ofm}")
    return extent(INTERNAL, npu.table_address + slot * _TABLE_SLOT_BYTES, _TABLE_BYTES[index, ofm])


def _shram(registers: Registers, operands: Operands | None) -> Shram:
    accumulator_format = registers[Code.ACC_FORMAT]
    if accumulator_format > 1:
        raise unconfirmed(f"ACC_FORMAT is {accumulator_format}")
    return Shram(
        ifm_end=registers[Code.IFM_IB_END],
        ifm2_start=registers[Code.IFM2_IB_START] if operands and operands.ifm2 else None,
        accumulator_start=registers[Code.AB_START],
        accumulator_bits=40 if accumulator_format else 32,
    )


def _transfer(registers: Registers, word: int) -> Transfer:
    source_bits, bits = registers[Code.DMA0_SRC_REGION], registers[Code.DMA0_DST_REGION]
    if source_bits > 7:
        raise unconfirmed("the source is SHRAM, or has gaps")
    if bits >> 9 > (2 if registers.npu.is_u65 else 0):
        raise CommandError(f"this NPU has no DMA stride mode {bits >> 9}")
    length = registers[Code.DMA0_LEN]
    counts, strides, total = [length], [1], length
    dimensions = (Code.DMA0_SIZE0, Code.DMA0_SKIP0), (Code.DMA0_SIZE1, Code.DMA0_SKIP1)
    for size, skip in dimensions[: bits >> 9]:
        counts.insert(0, registers[size])
        strides.insert(0, total + registers.stride(skip))
        total *= registers[size]
    if total == 0:
        raise CommandError("it moves no bytes")
    region = INTERNAL if bits & 0x100 else bits & 7
    destination = Lattice(region, registers[Code.DMA0_DST], tuple(counts), tuple(strides))
    return Transfer(word, extent(source_bits, registers[Code.DMA0_SRC], total), destination)
