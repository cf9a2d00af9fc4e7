"""The cycles of one kernel operation. The rates are those of Vela's model."""

from __future__ import annotations

from functools import lru_cache

from npuc.target import Memory
from npuc_ethosu.arch.block_pipeline import Stages, pipeline_cost, sub_kernel_areas
from npuc_ethosu.arch.bursts import read_bytes, written_bytes
from npuc_ethosu.arch.interface import KernelCost
from npuc_ethosu.arch.u55.block_config import U55BlockConfig
from npuc_ethosu.arch.u55.hardware import Accelerator
from npuc_ethosu.arch.u55.shram import Buffers, has_wide_accumulators
from npuc_ethosu.arch.units import BRICK_DEPTH, round_up
from npuc_ethosu.ir.program import Operation, Size
from npuc_ethosu.ir.shape import Access, KernelShape, Ports

_STEP_CYCLES = 4  # for one micro-block and one step of the window


def kernel_cost(
    shape: KernelShape, config: U55BlockConfig, ports: Ports, npu: Accelerator
) -> KernelCost:
    return KernelModel(shape, config.part_kernel_first, ports, npu).cost(config.block)


def window_steps(shape: KernelShape, part_kernel_first: bool) -> int:
    """How often the MAC unit passes over each micro-block, taking new weights each time."""
    operation, element_bytes = shape.operation, shape.ifm_access.element_bytes
    areas = sub_kernel_areas(shape.window)
    if operation is Operation.DEPTHWISE:
        return sum(-(-area // 4) for area in areas)
    if not operation.sums_depth:
        return sum(max(4, area) for area in areas)
    depth = shape.ifm.depth
    if not part_kernel_first:
        return sum(areas) * -(-depth // (16 if element_bytes == 2 else 32))
    groups = 1 if depth <= 8 else 2 * -(-depth // 16)
    return groups * sum(-(-area // (2 if element_bytes == 2 else 4)) for area in areas)


def _output_cycles(shape: KernelShape, npu: Accelerator) -> float:
    """The output unit's time for one element."""
    operation, rates = shape.operation, npu.output_cycles
    if not operation.is_elementwise:
        plain = rates.max_pool if operation is Operation.MAX_POOL else rates.other
        rate = (
            rates.multiply
            if has_wide_accumulators(operation, shape.ifm_access.element_bytes)
            else plain
        )
    elif shape.ifm_access.element_bytes == 4:
        rate = rates.binary_32 if shape.operands == 2 else rates.unary_32
    elif operation is Operation.MUL:
        rate = rates.multiply_to_32 if shape.ofm_access.element_bytes == 4 else rates.multiply
    else:
        rate = rates.add if operation in (Operation.ADD, Operation.SUB) else rates.other
    return max(rate, rates.table) if shape.activation else rate


def _read_cycles(access: Access, memory: Memory, width: int, depth: int, whole: int) -> float:
    return read_bytes(access, memory, width, depth, whole) / memory.bytes_per_cycle


def _geometry(shape: KernelShape) -> KernelShape:
    """Without the layouts and weights, which the buffers do not depend on."""
    access = Access(shape.ifm_access.element_bytes, False, False)
    second = shape.ifm2_access and access
    return KernelShape(*shape[:4], access, access, shape.operands, second, False, shape.activation)


# Operations that share their buffers also share the list of blocks that fit in them.
_buffers = lru_cache(maxsize=4096)(Buffers)


class KernelModel:
    """One operation's cost for any block. What does not depend on the block is worked out once."""

    def __init__(
        self, shape: KernelShape, part_kernel_first: bool, ports: Ports, npu: Accelerator
    ) -> None:
        self.shape, self.ports, self.npu = shape, ports, npu
        self.buffers = _buffers(_geometry(shape), part_kernel_first, npu)
        self._output_cycles = _output_cycles(shape, npu)
        self._steps = window_steps(shape, part_kernel_first)
        self._sub_kernels = len(sub_kernel_areas(shape.window))
        self._micro = Size(*npu.micro_block)
        height, width, _ = shape.ofm
        is_one_row = height == 1 and shape.window.height == 1 and width % 2 == 0
        if is_one_row and self._micro.height == 2 and shape.operation is Operation.CONV:
            self._micro = Size(1, 4, self._micro.depth)

    def cost(self, block: Size) -> KernelCost:
        shape, ports = self.shape, self.ports
        height, width, depth = shape.ofm
        part = Size(min(block.height, height), min(block.width, width), min(block.depth, depth))
        positions = -(-height // part.height) * -(-width // part.width)
        passes = -(-depth // part.depth)
        block_elements = part.height * part.width * part.depth

        busy: dict[str, float] = {}
        element_cycles = (
            written_bytes(shape.ofm_access, ports.ofm, block, depth, self.npu.cores)
            / ports.ofm.bytes_per_cycle
        )
        stored_depth = round_up(depth, BRICK_DEPTH) if shape.ofm_access.bricks else depth
        busy[ports.ofm.name] = height * width * stored_depth * element_cycles
        store = block_elements * element_cycles
        if shape.operation.is_elementwise:
            fetch = self._add_operands(busy, block, block_elements)
            blocks = height * width * stored_depth / (block.height * block.width * block.depth)
            mac, output = 0.0, height * width * stored_depth * self._output_cycles
        else:
            fetch = self._add_windows(busy, block, positions, passes)
            blocks, mac = self._mac_cycles(part, positions)
            output = blocks * max(
                block_elements * self._output_cycles, self._add_weights(busy, part, positions)
            )

        stages = Stages(blocks, fetch, mac, output, store, ports.ofm.write_latency)
        return pipeline_cost(stages, busy, (), positions * passes)

    def _add_operands(self, busy: dict[str, float], block: Size, block_elements: int) -> float:
        """Count an elementwise operation's reads, and return the time to fetch one block."""
        shape, ports = self.shape, self.ports
        height, width, depth = shape.ofm
        operands = [(shape.ifm_access, ports.ifm)]
        if shape.ifm2_access and not shape.ifm2_is_one_element:
            operands.append((shape.ifm2_access, ports.ifm2 or ports.ifm))
        fetch = 0.0
        for access, memory in operands:
            cycles = _read_cycles(access, memory, block.width, block.depth, depth)
            elements = height * width * (round_up(depth, BRICK_DEPTH) if access.bricks else depth)
            busy[memory.name] = busy.get(memory.name, 0.0) + elements * cycles
            fetch = max(fetch, memory.read_latency + block_elements * cycles)
        return fetch

    def _add_windows(
        self, busy: dict[str, float], block: Size, positions: int, passes: int
    ) -> float:
        """Count the reads of input blocks, which overlap, and return the time to fetch one."""
        shape, memory, buffers = self.shape, self.ports.ifm, self.buffers
        access, whole = shape.ifm_access, shape.ifm
        columns, depth = buffers.ifm_columns(block.width), buffers.ifm_depth(block.depth)
        pixels = min(buffers.ifm_rows(block.height), whole.height) * min(columns, whole.width)
        cycles = pixels * _read_cycles(access, memory, columns, depth, whole.depth)
        channels = round_up(whole.depth, BRICK_DEPTH) if access.bricks else whole.depth
        reads = positions * self._sub_kernels * (passes if shape.operation.sums_depth else 1)
        busy[memory.name] = busy.get(memory.name, 0.0) + reads * channels * cycles
        return memory.read_latency + min(depth, whole.depth) * cycles

    def _add_weights(self, busy: dict[str, float], part: Size, positions: int) -> float:
        """Count the weights and scales, read anew at each position; return a block's wait."""
        shape, ports = self.shape, self.ports
        if shape.operation is not Operation.CONV and shape.operation is not Operation.DEPTHWISE:
            return 0.0
        scales = ports.scales or ports.weights
        for memory, size in (ports.weights, shape.weight_bytes), (scales, shape.scale_bytes):
            cycles = positions * size / memory.bytes_per_cycle
            busy[memory.name] = busy.get(memory.name, 0.0) + cycles
        # Scales are 10 bytes a channel, and come 256 bytes at a time.
        return 10 * part.depth * scales.read_latency / 256

    def _mac_cycles(self, part: Size, positions: int) -> tuple[float, float]:
        """The number of blocks, counting those at the edges as fractions, and their MAC time."""
        shape, npu, micro = self.shape, self.npu, self._micro
        height, width, depth = shape.ofm
        area = -(-height // micro.height) * -(-width // micro.width)
        layers = -(-depth // micro.depth)
        block_area = -(-part.height // micro.height) * -(-part.width // micro.width)
        blocks = area * layers / (block_area * -(-part.depth // micro.depth))
        operation, element_bytes = shape.operation, shape.ifm_access.element_bytes
        if operation is Operation.MAX_POOL or operation is Operation.AVERAGE_POOL:
            cycles = area * (1 if micro.depth == 4 else _STEP_CYCLES * element_bytes)
        else:
            repeats = element_bytes if operation is Operation.DEPTHWISE else 1
            # The decoder gives 8 weights a cycle, and a step takes 32 for each output channel. A
            # small block is done with them before the next are ready.
            cycles = max(_STEP_CYCLES * repeats * area, 4 * micro.depth * positions)
            if block_area == 1:
                cycles += 2 * positions  # each step waits for the sums of the one before
        return blocks, cycles * self._steps * layers / npu.cores
