"""The `Architecture` of the Ethos-U55 and U65."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence

from npuc.target import Memory
from npuc_ethosu.arch.interface import (
    BlockConfig,
    CommandStream,
    EncodedWeights,
    KernelCost,
    Limits,
    TableUse,
    WeightEstimate,
)
from npuc_ethosu.arch.jobs import Job
from npuc_ethosu.arch.settings import Permits
from npuc_ethosu.arch.tables import assign_slots
from npuc_ethosu.arch.u55 import weights
from npuc_ethosu.arch.u55.block_config import own
from npuc_ethosu.arch.u55.blocks import best_block_config, prefers_part_kernel_first
from npuc_ethosu.arch.u55.commands import unpack
from npuc_ethosu.arch.u55.costs import kernel_cost
from npuc_ethosu.arch.u55.hardware import Accelerator
from npuc_ethosu.arch.u55.stream.encoder import Stream, assemble
from npuc_ethosu.arch.u55.stream.fields import MULTIPLIER_BITS
from npuc_ethosu.ir.program import Kernel, Operation
from npuc_ethosu.ir.shape import KernelShape, Ports, kernel_shape


class EthosU55(Accelerator):
    """The protocol in `arch.interface` documents each method."""

    limits = Limits(
        max_extent=65536,
        max_stride=3,
        max_dilation=2,
        max_pad=127,
        max_window_height=64,
        max_window_area=4096,
        max_pool_height=256,
        max_pool_area=65536,
        max_padded_average=8,
        max_upscaled_window=8,
        max_scalar_bytes=2,
        max_pool_bytes=2,
        max_weight=255,
        max_weight_sum=127 * 65536,  # times an input of 255, this still fits 32 bits
        max_bias=2**39,
        multiplier_bits=MULTIPLIER_BITS,
        input_lanes=8,
        output_lanes=8,
    )

    def with_permits(self, permits: Permits) -> EthosU55:
        return self._replace(permits=permits)

    def dma_rate(self, source: Memory) -> float:
        return source.bytes_per_cycle

    def reads_bricks(self, kernel: Kernel) -> bool:
        # REDUCE_SUM reads only NHWC when its input is int32, or when two cores share the work.
        return kernel.operation is not Operation.REDUCE_SUM

    def best_block_config(
        self,
        shape: KernelShape,
        ports: Ports,
        weight_format: Hashable = None,
        like: BlockConfig | None = None,
    ) -> tuple[BlockConfig, KernelCost]:
        if like and shape.operation in (Operation.CONV, Operation.DEPTHWISE):
            return best_block_config(
                shape, ports, self, like.block.depth, own(like).part_kernel_first
            )
        part_kernel_first = None if weight_format is None else bool(weight_format)
        return best_block_config(shape, ports, self, None, part_kernel_first)

    def kernel_cost(self, shape: KernelShape, config: BlockConfig, ports: Ports) -> KernelCost:
        return kernel_cost(shape, own(config), ports, self)

    def estimate_weights(self, kernel: Kernel, home: Memory | None = None) -> WeightEstimate:
        if kernel.weights is None:
            return WeightEstimate()
        part_kernel_first = prefers_part_kernel_first(kernel_shape(kernel))
        depth = kernel.ofm.shape.depth
        size_bytes = weights.estimate_bytes(kernel, 0, depth, part_kernel_first, self)
        return WeightEstimate(size_bytes, part_kernel_first)

    def scale_bytes(self, channels: int) -> int:
        return weights.scale_bytes(channels, self)

    def weights_key(self, kernel: Kernel, channels: range, config: BlockConfig) -> Hashable:
        order = min(config.block.depth, len(channels)), own(config).part_kernel_first
        dilation = kernel.window.dilation_y, kernel.window.dilation_x
        element_bytes = kernel.ifm.dtype.size_bytes
        return kernel.weights, channels, order, dilation, kernel.operation, element_bytes

    def encode_weights(
        self, kernel: Kernel, channels: range, config: BlockConfig
    ) -> EncodedWeights:
        return weights.encode_weights(kernel, channels.start, channels.stop, own(config), self)

    def table_data(self, kernel: Kernel) -> bytes | None:
        return kernel.activation.table

    def table_uses(self, kernels: Iterable[Kernel]) -> list[TableUse]:
        return assign_slots(map(self.table_data, kernels), self.destroys_tables)

    def assemble(self, jobs: Sequence[Job]) -> CommandStream:
        return assemble(jobs, self)

    def read_stream(self, stream: bytes) -> CommandStream:
        return Stream([command for _, command in unpack(stream)], self)
