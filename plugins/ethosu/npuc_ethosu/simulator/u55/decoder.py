"""Turns a command stream into operations, reading just the registers that each one uses."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from npuc_ethosu.arch.u55.commands import KERNEL_OPERATIONS, Code, ElementwiseMode, PoolMode, unpack
from npuc_ethosu.simulator.activations import check_limits
from npuc_ethosu.simulator.decoding import actions
from npuc_ethosu.simulator.faults import CommandError, unconfirmed
from npuc_ethosu.simulator.maps import (
    INT8,
    INT16,
    INT32,
    INTERNAL,
    UINT8,
    Element,
    FeatureMap,
    Lattice,
    extent,
)
from npuc_ethosu.simulator.operations import Control, Transfer, Window
from npuc_ethosu.simulator.registers import Registers, choice
from npuc_ethosu.simulator.scaling import Rounding, Scale
from npuc_ethosu.simulator.sizes import Size
from npuc_ethosu.simulator.u55.npu import Npu
from npuc_ethosu.simulator.u55.operations import (
    Activation,
    Function,
    Kernel,
    Operands,
    Operation,
    Shram,
)
from npuc_ethosu.simulator.u55.registers import RESERVED

_POOL_NAMES: dict[int, str] = {PoolMode.MAX: "MAX_POOL", PoolMode.AVERAGE: "AVERAGE_POOL"}
_POOL_NAMES |= {PoolMode.REDUCE_SUM: "REDUCE_SUM"}
_UNARY = ("LRELU", "ABS", "CLZ")
_NEVER_SCALED = ("MAX_POOL", "MIN", "MAX", "CLZ", "SHR", "SHL")
_CLIP_RANGES = {0: None, 2: UINT8, 3: INT8, 5: INT16}
_TABLE_SLOT_BYTES = 256
# By the type that indexes the table, and the OFM's.
_TABLE_BYTES = {(INT8, INT8): 256, (UINT8, UINT8): 256, (INT8, INT32): 1024, (INT16, INT16): 2048}
_LARGEST_PARAMETERS = {"CONV": 0, "DEPTHWISE": 0, "DMA_START": 0, "DMA_WAIT": 1}
_LARGEST_PARAMETERS |= {"KERNEL_WAIT": 3, "PMU_MASK": 1}
_ELEMENTWISE_NAMES = {mode.value: mode.name for mode in ElementwiseMode}
_ROUNDINGS = {0: Rounding.DOUBLE, 1: Rounding.TRUNCATE, 2: Rounding.NATURAL}
_FUNCTIONS = {function.value: function for function in Function}
_WIDEST_BYTES = 4


def decode(stream: bytes, npu: Npu) -> Iterator[Operation]:
    """The stream's actions in order, up to and including its STOP."""
    registers = Registers(RESERVED, stride_bits=40 if npu.is_u65 else 32)
    return actions(unpack(stream), registers, _LARGEST_PARAMETERS, partial(_action, registers, npu))


def _action(registers: Registers, npu: Npu, word: int, name: str, value: int) -> Operation:
    if Code[name] in KERNEL_OPERATIONS:
        return _kernel(registers, npu, word, Code[name], value)
    if name == "DMA_START":
        return _transfer(registers, npu, word)
    return Control(word, name, value)


def _kernel(registers: Registers, npu: Npu, word: int, code: Code, mode: int) -> Kernel:
    name = _kernel_name(code, mode)
    size = registers.size("OFM")
    ofm = _feature_map(registers, "OFM", size)
    window = Window(upscale=registers.upscale()) if code is Code.ELEMENTWISE else registers.window()
    ifm = _feature_map(registers, "IFM", registers.ifm_size(size, window))
    operands = _operands(registers, name, ifm) if code is Code.ELEMENTWISE else None
    weights: tuple[Lattice, ...] = ()
    scales: tuple[Lattice, ...] = ()
    cores = _cores(registers, npu)
    if code in (Code.CONV, Code.DEPTHWISE):
        weights = _streams(registers, "WEIGHT", cores, size.depth)
        scales = _streams(registers, "SCALE", cores, size.depth)
    return Kernel(
        word=word,
        name=name,
        ifm=ifm,
        ofm=ofm,
        window=window,
        operands=operands,
        weights=weights,
        scales=scales,
        part_kernel_first=code is Code.CONV and bool(registers["KERNEL_STRIDE"] & 4),
        scale=_global_scale(registers, name),
        rounding=choice(_ROUNDINGS, registers["OFM_PRECISION"] >> 14, "the OFM's rounding"),
        activation=_activation(registers, npu, ofm.element),
        block=registers.size("OFM_BLK"),
        shram=_shram(registers, operands),
        block_dependency=registers["BLOCKDEP"],
    )


def _kernel_name(code: Code, mode: int) -> str:
    if code is Code.POOL:
        return choice(_POOL_NAMES, mode, "its mode")
    if code is Code.ELEMENTWISE:
        return choice(_ELEMENTWISE_NAMES, mode, "its mode")
    return code.name


def _cores(registers: Registers, npu: Npu) -> int:
    if npu.is_u65 and registers["PARALLEL_MODE"] + 1 != npu.cores:
        raise CommandError(f"PARALLEL_MODE does not match the NPU's {npu.cores} core(s)")
    return npu.cores


def _feature_map(registers: Registers, name: str, size: Size) -> FeatureMap:
    return registers.feature_map(name, registers.element(name, _WIDEST_BYTES), size)


def _scale(registers: Registers, name: str) -> Scale:
    return Scale(registers[name] & 0xFFFFFFFF, registers[name] >> 32)


def _operands(registers: Registers, name: str, ifm: FeatureMap) -> Operands:
    if name in _UNARY:
        return Operands()
    element = registers.element("IFM2", _WIDEST_BYTES)
    if element.size_bytes != ifm.element.size_bytes:
        raise CommandError(f"the IFM is {ifm.element} but IFM2 is {element}")
    broadcast = registers["IFM2_BROADCAST"]
    operands = Operands(swapped=bool(broadcast & 0x40))
    if broadcast & 0x80:
        operands = operands._replace(scalar=_scalar(registers, element))
    else:
        size = Size(*(1 if broadcast >> axis & 1 else n for axis, n in enumerate(ifm.size)))
        operands = operands._replace(ifm2=_feature_map(registers, "IFM2", size))
    return _with_scales(registers, operands) if name in ("ADD", "SUB") else operands


def _scalar(registers: Registers, element: Element) -> int:
    value = registers.number("IFM2_SCALAR", element.signed)
    low, high = element.limits
    if element == INT32:
        raise unconfirmed("IFM2_SCALAR is used with int32")
    if not low <= value <= high:
        raise CommandError(f"IFM2_SCALAR is {value}, which is no {element}")
    return value - registers.number("IFM2_ZERO_POINT", element.signed)


def _with_scales(registers: Registers, operands: Operands) -> Operands:
    precision = registers["IFM_PRECISION"]
    mode, scale_a = precision >> 8 & 3, _scale(registers, "OPA_SCALE")
    if mode == 3:
        raise CommandError("the operand scale mode has the reserved value 3")
    if mode == 0:
        if scale_a.shift or scale_a.multiplier > 0xFFFF:
            raise CommandError(f"OPA_SCALE is {scale_a}, but scale mode 0 takes a 16-bit factor")
        return operands._replace(scale_a=scale_a, scale_b=registers["OPB_SCALE"])
    rounding = choice(_ROUNDINGS, precision >> 14, "the operands' rounding")
    return operands._replace(scale_mode=mode, scale_a=scale_a, rounding=rounding)


def _streams(registers: Registers, kind: str, cores: int, depth: int) -> tuple[Lattice, ...]:
    """Each core's weights, or its scales."""
    if cores > depth and registers[f"{kind}1_LENGTH"]:
        raise CommandError(f"the second core has no channel, but {kind}1_LENGTH is not 0")
    return tuple(
        extent(registers[f"{kind}_REGION"], registers[f"{name}_BASE"], registers[f"{name}_LENGTH"])
        for name in (kind, f"{kind}1")[: min(cores, depth)]
    )


def _global_scale(registers: Registers, name: str) -> Scale | None:
    if name in _NEVER_SCALED or not registers["OFM_PRECISION"] & 0x100:
        return None
    return _scale(registers, "OFM_SCALE")


def _activation(registers: Registers, npu: Npu, ofm: Element) -> Activation:
    bits = registers["ACTIVATION"]
    if bits >> 12 not in _CLIP_RANGES:
        raise CommandError(f"the clip range has the reserved value {bits >> 12}")
    clip, number = _CLIP_RANGES[bits >> 12], bits & 0x1F
    slot = number - Function.TABLE
    function = Function.TABLE if 0 <= slot < 8 else choice(_FUNCTIONS, number, "the activation")
    clipped = clip or ofm
    table = _table(npu, slot, clipped, ofm) if function is Function.TABLE else None
    if clipped == INT32:
        return Activation(function, None, clip, table)
    low = max(registers.number("ACTIVATION_MIN", clipped.signed), clipped.limits[0])
    high = min(registers.number("ACTIVATION_MAX", clipped.signed), clipped.limits[1])
    check_limits(low, high)
    return Activation(function, (low, high), clip, table)


def _table(npu: Npu, slot: int, index: Element, ofm: Element) -> Lattice:
    if (index, ofm) not in _TABLE_BYTES:
        raise unconfirmed(f"a table maps {index} to {ofm}")
    return extent(INTERNAL, npu.table_address + slot * _TABLE_SLOT_BYTES, _TABLE_BYTES[index, ofm])


def _shram(registers: Registers, operands: Operands | None) -> Shram:
    accumulator_format = registers["ACC_FORMAT"]
    if accumulator_format > 1:
        raise unconfirmed(f"ACC_FORMAT is {accumulator_format}")
    return Shram(
        ifm_end=registers["IFM_IB_END"],
        ifm2_start=registers["IFM2_IB_START"] if operands and operands.ifm2 else None,
        accumulator_start=registers["AB_START"],
        accumulator_bits=40 if accumulator_format else 32,
    )


def _transfer(registers: Registers, npu: Npu, word: int) -> Transfer:
    source_bits, bits = registers["DMA0_SRC_REGION"], registers["DMA0_DST_REGION"]
    if source_bits > 7:
        raise unconfirmed("the source is SHRAM, or has gaps")
    if bits >> 9 > (2 if npu.is_u65 else 0):
        raise CommandError(f"this NPU has no DMA stride mode {bits >> 9}")
    length = registers["DMA0_LEN"]
    counts, strides, total = [length], [1], length
    dimensions = ("DMA0_SIZE0", "DMA0_SKIP0"), ("DMA0_SIZE1", "DMA0_SKIP1")
    for size, skip in dimensions[: bits >> 9]:
        counts.insert(0, registers[size])
        strides.insert(0, total + registers.stride(skip))
        total *= registers[size]
    if total == 0:
        raise CommandError("it moves no bytes")
    region = INTERNAL if bits & 0x100 else bits & 7
    destination = Lattice(region, registers["DMA0_DST"], tuple(counts), tuple(strides))
    return Transfer(word, extent(source_bits, registers["DMA0_SRC"], total), destination)
