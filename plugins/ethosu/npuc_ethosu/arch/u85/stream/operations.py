"""The work of each kernel operation or chain of a stream, read back from its registers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from npuc.target import Memory
from npuc_ethosu.arch.fields import (
    IFM_SIZE_SHIFT,
    OFM_SIZE_SHIFT,
    PART_KERNEL_FIRST_BIT,
    access_of,
    window_of,
)
from npuc_ethosu.arch.u85.block_config import U85BlockConfig, WeightFormat
from npuc_ethosu.arch.u85.commands import Code, ElementwiseMode, PoolMode
from npuc_ethosu.arch.u85.hardware import Accelerator
from npuc_ethosu.arch.u85.stream import fields
from npuc_ethosu.arch.u85.stream.fields import Registers, Storage
from npuc_ethosu.arch.u85.work import (
    DIVISION_CYCLES,
    Operand,
    Unit,
    Work,
    output_cycles,
    resize_cycles,
)
from npuc_ethosu.arch.words import StreamError
from npuc_ethosu.ir.program import Size, Window
from npuc_ethosu.ir.shape import input_length

_FROM_IFM2 = 2  # as what the accumulators start from, in bits 4 and 5 of ACC_FORMAT
_SLOW_TRANSPOSES = (1, 3, 7)  # those that swap height and width
_REVERSE_WIDTH = 2


class Issued(NamedTuple):
    """A kernel command, and the registers as it found them."""

    code: Code
    mode: int
    registers: Registers

    @property
    def unit(self) -> Unit:
        if self.code is Code.CONV:
            return Unit.MATMUL if self.mode else Unit.CONV
        is_sum = self.code is Code.POOL and self.mode == PoolMode.REDUCE_SUM
        return Unit.REDUCE_SUM if is_sum else Unit[self.code.name]

    @property
    def ofm(self) -> Size:
        return self.size(Code.OFM_HEIGHT_M1, Code.OFM_WIDTH_M1, Code.OFM_DEPTH_M1)

    @property
    def is_binary(self) -> bool:
        return self.code is Code.ELEMENTWISE and self.mode not in fields.UNARY_MODES

    def size(self, *codes: Code) -> Size:
        return Size(*(self.registers[code] + 1 for code in codes))

    def storage(self, prefix: str) -> int:
        return self.registers[Code[f"{prefix}_PRECISION"]] >> fields.STORAGE_SHIFT

    def element_bytes(self, prefix: str) -> int:
        shift = OFM_SIZE_SHIFT if prefix == "OFM" else IFM_SIZE_SHIFT
        return 1 << (self.registers[Code[f"{prefix}_PRECISION"]] >> shift & 3)

    def operand(self, prefix: str, shape: Size, depth: int, memories: list[Memory]) -> Operand:
        """`depth` is that of its pixels in memory."""
        precision, stride_x, region = (
            self.registers[Code[f"{prefix}_{name}"]] for name in ("PRECISION", "STRIDE_X", "REGION")
        )
        shift = OFM_SIZE_SHIFT if prefix == "OFM" else IFM_SIZE_SHIFT
        return Operand(shape, access_of(precision, shift, stride_x, depth), memories[region & 7])


def block_config_of(first: Issued, npu: Accelerator) -> U85BlockConfig:
    registers = first.registers
    block = first.size(Code.OFM_BLK_HEIGHT_M1, Code.OFM_BLK_WIDTH_M1, Code.OFM_BLK_DEPTH_M1)
    number = registers[Code.ACC_FORMAT] >> fields.MICRO_BLOCK_SHIFT & 7
    areas = fields.MICRO_BLOCK_AREAS[number : number + 1]
    micro = next((each for each in npu.micro_blocks if each[:2] in areas), None)
    if micro is None:
        raise StreamError(f"the command stream has a micro-block that {npu.name} lacks")
    if first.unit is not Unit.CONV:
        return U85BlockConfig(block, micro)
    bits = registers[Code.WEIGHT_FORMAT]
    weight_format = WeightFormat(
        bool(registers[Code.KERNEL_STRIDE] & PART_KERNEL_FIRST_BIT),
        bool(bits & fields.SPARSE_BIT),
        bool(bits & fields.FAST_BIT),
    )
    return U85BlockConfig(block, micro, weight_format)


def chain_work(chain: Sequence[Issued], memories: list[Memory], npu: Accelerator) -> Work:
    """A lone operation is a chain of one. `memories` are those behind the regions."""
    first, last = chain[0], chain[-1]
    unit, registers, ofm = first.unit, first.registers, first.ofm
    transpose = last.registers[Code.OFM_PRECISION] >> fields.TRANSPOSE_SHIFT & 7
    stored_depth = ofm[fields.STORED_ORDERS.get(transpose, (0, 1, 2))[2]]
    work = Work(
        unit,
        first.element_bytes("IFM"),
        last.operand("OFM", ofm, stored_depth, memories),
        sum(_output_cycles(member, npu) for member in chain),
        operands=tuple(each for member in chain for each in _operands(member, memories)),
        writes=last.storage("OFM") != Storage.NONE,
    )
    if unit is Unit.ELEMENTWISE:
        return work
    window, ifm = _window(first)
    work = work._replace(window=window, ifm=first.operand("IFM", ifm, ifm.depth, memories))
    if not unit.has_weights:
        return work
    lengths = (registers[length] for _, length in fields.WEIGHT_REGISTERS[: npu.streams])
    return work._replace(
        weights=(sum(lengths), memories[registers[Code.WEIGHT_REGION] & 7]),
        scales=(registers[Code.SCALE_LENGTH], memories[registers[Code.SCALE_REGION] & 7]),
    )


def input_size(issued: Issued) -> Size:
    """Of an operation that is not elementwise."""
    return _window(issued)[1]


def _window(issued: Issued) -> tuple[Window, Size]:
    """And the input under all windows."""
    registers, ofm = issued.registers, issued.ofm
    height_m1, width_m1 = registers[Code.KERNEL_HEIGHT_M1], registers[Code.KERNEL_WIDTH_M1]
    if issued.code is Code.RESIZE:
        return Window(), Size(height_m1 + 1, width_m1 + 1, ofm.depth)
    bits, upscale = registers[Code.KERNEL_STRIDE], registers[Code.IFM_UPSCALE]
    window = window_of(height_m1, width_m1, bits, upscale)
    pad_y = registers[Code.IFM_PAD_TOP] + registers[Code.IFM_PAD_BOTTOM]
    pad_x = registers[Code.IFM_PAD_LEFT] + registers[Code.IFM_PAD_RIGHT]
    return window, Size(
        input_length(ofm.height, window.stride_y, window.span_y, pad_y, window.upscale),
        input_length(ofm.width, window.stride_x, window.span_x, pad_x, window.upscale),
        registers[Code.IFM_DEPTH_M1] + 1 if issued.unit.sums_depth else ofm.depth,
    )


def _operands(issued: Issued, memories: list[Memory]) -> Iterator[Operand]:
    registers, ofm = issued.registers, issued.ofm
    if issued.unit is Unit.MATMUL:
        depth = registers[Code.IFM_DEPTH_M1] + 1
        yield issued.operand("IFM2", Size(1, ofm.depth, depth), depth, memories)
    elif issued.unit.uses_macs and registers[Code.ACC_FORMAT] >> 4 & 3 == _FROM_IFM2:
        yield issued.operand("IFM2", ofm, ofm.depth, memories)
    elif issued.unit is Unit.ELEMENTWISE:
        for prefix in ("IFM", "IFM2")[: 1 + issued.is_binary]:
            if issued.storage(prefix) < Storage.CHAIN:
                broadcast = registers[Code[f"{prefix}_BROADCAST"]]
                shape = Size(*(1 if broadcast >> bit & 1 else n for bit, n in enumerate(ofm)))
                yield issued.operand(prefix, shape, ofm.depth, memories)


def _output_cycles(issued: Issued, npu: Accelerator) -> float:
    input_bytes, rates = issued.element_bytes("IFM"), npu.output_rates
    if issued.code is Code.ELEMENTWISE and issued.mode == ElementwiseMode.DIV:
        return DIVISION_CYCLES
    if issued.code is Code.RESIZE:
        return resize_cycles(input_size(issued), issued.ofm, input_bytes, npu)
    is_handed_on = issued.storage("OFM") == Storage.CHAIN
    output_bytes = issued.element_bytes("OFM")
    cycles = output_cycles(input_bytes, output_bytes, issued.is_binary, is_handed_on, npu)
    precision = issued.registers[Code.OFM_PRECISION]
    is_slow = (
        precision >> fields.TRANSPOSE_SHIFT & 7 in _SLOW_TRANSPOSES
        or precision >> fields.REVERSE_SHIFT & 3 == _REVERSE_WIDTH
    )
    return max(cycles, 2 / rates.to_8_bits) if is_slow else cycles
