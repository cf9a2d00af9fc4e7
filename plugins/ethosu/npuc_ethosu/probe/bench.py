"""Lays out one test by hand, and keeps track of what it should leave in the arena."""

from __future__ import annotations

import zlib
from typing import NamedTuple

import numpy as np

from npuc.backend import ConstantPool
from npuc.ir import Array, DType
from npuc.target import Memory
from npuc_ethosu.arch import ALIGNMENT, Architecture, BlockConfig, round_up
from npuc_ethosu.arch.jobs import (
    ARENA,
    CONSTANTS,
    TABLE_MEMORY,
    DmaJob,
    Extent,
    FeatureMap,
    Job,
    KernelJob,
    Padding,
)
from npuc_ethosu.ir.program import Kernel, Scalar, Size, Tensor, View
from npuc_ethosu.ir.shape import Ports, kernel_shape
from npuc_ethosu.probe.reference import evaluate

_INPUT_BYTES = 2048  # at the start of the arena, which no test writes
_MOST_BYTES = 1 << 14
_ANY_MEMORY = Memory("sram", None, 8, 32, 32, 32)  # to choose blocks by


class Test(NamedTuple):
    """Run on `arena_bytes` of `noise`, the payload must leave bytes with that CRC-32."""

    name: str
    payload: bytes
    constants: bytes
    arena_bytes: int
    checksum: int


def noise(size_bytes: int) -> Array:
    """What the C program fills the arena with."""
    mixed = np.arange(1, size_bytes + 1, dtype=np.uint32) * np.uint32(0x9E3779B1)
    return ((mixed ^ mixed >> 15) * np.uint32(0x85EBCA77) >> 24).astype(np.uint8)


class Bench:
    """Each view has a tensor of its own, which stands for one place in memory."""

    def __init__(self, npu: Architecture) -> None:
        self.npu = npu
        self._jobs: list[Job] = []
        self._maps: dict[Tensor, FeatureMap] = {}
        self._constants, self._arena, self._end = ConstantPool(), noise(_MOST_BYTES), _INPUT_BYTES

    def place(
        self,
        shape: tuple[int, int, int],
        dtype: DType = DType.INT8,
        address: int = 0,
        strides: tuple[int, int] | None = None,
        *,
        region: int = ARENA,
    ) -> View:
        """By default, dense noise. Strides count elements. 8-bit types get a zero point."""
        size, e = Size(*shape), dtype.size_bytes
        stride_y, stride_x = strides or (size.width * size.depth, size.depth)
        tensor = Tensor("probe", size, dtype)
        self._maps[tensor] = FeatureMap(
            region, address, size, False, stride_y * e, stride_x * e, e, size.height
        )
        zero_point = {DType.INT8: -3, DType.UINT8: 131}.get(dtype, 0)
        return View(tensor, size, 0, stride_y, stride_x, dtype, zero_point)

    def output(self, shape: tuple[int, int, int], dtype: DType = DType.INT8) -> View:
        return self.place(shape, dtype, self.allocate(int(np.prod(shape)) * dtype.size_bytes))

    def constant(self, values: Array, dtype: DType) -> View:
        address = self._constants.add(values.astype(dtype.numpy).tobytes())
        height, width, depth = values.shape
        return self.place((height, width, depth), dtype, address, region=CONSTANTS)

    def allocate(self, size_bytes: int) -> int:
        address, self._end = self._end, self._end + round_up(size_bytes, ALIGNMENT)
        return address

    def address(self, view: View) -> int:
        return self._maps[view.tensor].address

    def rolling(self, view: View, rows: int) -> View:
        """The same bytes as a rolling buffer, which comes round after its first `rows` rows."""
        whole = self._maps[view.tensor]
        start = whole.address + (view.shape.height - rows) * whole.stride_y
        self._maps[view.tensor] = whole._replace(
            address=start, wrap_rows=rows, wrap_address=whole.address
        )
        return view

    def block_config(self, kernel: Kernel, size: Size | None = None) -> BlockConfig:
        ports = Ports(_ANY_MEMORY, _ANY_MEMORY, _ANY_MEMORY)
        return self.npu.best_block_config(kernel_shape(kernel, size), ports)[0]

    def load(self, data: bytes) -> int:
        """Starts a DMA from the constants, and gives its address in the arena."""
        address = self.allocate(len(data))
        self._dma(data, ARENA, address)
        self._arena[address : address + len(data)] = np.frombuffer(data, np.uint8)
        return address

    def run(
        self, kernel: Kernel, padding: Padding | None = None, config: BlockConfig | None = None
    ) -> None:
        config, padding = config or self.block_config(kernel), padding or Padding()
        if table := self.npu.table_data(kernel):
            self._dma(table, TABLE_MEMORY, self.npu.table_address(0))
        ifm, *others = (self._maps[view.tensor] for view in kernel.reads)
        ifm2 = others.pop(0) if isinstance(kernel.ifm2, View) else None
        job = KernelJob(kernel, ifm, ifm2, self._maps[kernel.ofm.tensor], padding, config)
        if kernel.weights:
            encoded = self.npu.encode_weights(kernel, range(kernel.ofm.shape.depth), config)
            base = self._constants.add(encoded.data)
            weights, scales = (
                tuple(Extent(CONSTANTS, base + offset, size) for offset, size in streams)
                for streams in (encoded.weights, encoded.scales)
            )
            job = job._replace(weights=weights, scales=scales)
        self._jobs.append(job._replace(chain_operands=tuple(others)))
        self._expect(kernel, padding)

    def finish(self, name: str) -> Test:
        payload, checksum = self.npu.assemble(self._jobs).payload(), zlib.crc32(self.expected)
        return Test(name, payload, bytes(self._constants), self._end, checksum)

    @property
    def expected(self) -> bytes:
        return self._arena[: self._end].tobytes()

    def _dma(self, data: bytes, region: int, address: int) -> None:
        source = Extent(CONSTANTS, self._constants.add(data), len(data))
        self._jobs.append(DmaJob(source, Extent(region, address, len(data))))

    def _expect(self, kernel: Kernel, padding: Padding) -> None:
        handed: dict[Tensor, Array] = {}
        for member in kernel.chain or (kernel,):
            given = [each for each in (member.ifm, member.ifm2) if each is not None]
            operands = [self._stored(each, handed) - each.zero_point for each in given]
            handed = {member.ofm.tensor: evaluate(member, operands, padding)}
        results = handed[kernel.ofm.tensor].astype(kernel.ofm.dtype.numpy)
        self._arena[self._addresses(kernel.ofm)] = np.ascontiguousarray(results).view(np.uint8)

    def _stored(self, operand: View | Scalar, handed: dict[Tensor, Array]) -> Array:
        if isinstance(operand, Scalar):
            return np.array(operand.value, np.int64)
        if operand.tensor in handed:
            return handed[operand.tensor]
        memory = self._arena
        if self._maps[operand.tensor].region == CONSTANTS:
            memory = np.frombuffer(bytes(self._constants), np.uint8)
        return memory[self._addresses(operand)].view(operand.dtype.numpy).astype(np.int64)

    def _addresses(self, view: View) -> Array:
        """Of each byte, by row, column and byte of the pixel."""
        place, (height, width, depth) = self._maps[view.tensor], view.shape
        y, x, byte = np.ogrid[:height, :width, : depth * view.dtype.size_bytes]
        wrapped = place.wrap_address - place.wrap_rows * place.stride_y
        rows = np.where(y < place.wrap_rows, place.address, wrapped) + y * place.stride_y
        addresses: Array = rows + x * place.stride_x + byte
        return addresses
