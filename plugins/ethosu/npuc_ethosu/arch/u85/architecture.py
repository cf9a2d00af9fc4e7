"""The `Architecture` of the Ethos-U85."""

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
from npuc_ethosu.arch.u85 import channels
from npuc_ethosu.arch.u85.block_config import U85BlockConfig, WeightFormat, own
from npuc_ethosu.arch.u85.blocks import best_block_config
from npuc_ethosu.arch.u85.commands import unpack
from npuc_ethosu.arch.u85.costs import kernel_cost
from npuc_ethosu.arch.u85.gather import gather_cost
from npuc_ethosu.arch.u85.hardware import Accelerator
from npuc_ethosu.arch.u85.stream.encoder import Stream, assemble
from npuc_ethosu.arch.u85.tables import table_of
from npuc_ethosu.arch.u85.weights import formats, streams
from npuc_ethosu.arch.u85.work import work_of
from npuc_ethosu.arch.units import TABLE_SLOT_BYTES
from npuc_ethosu.ir.program import Kernel, Operation
from npuc_ethosu.ir.shape import KernelShape, Ports


class EthosU85(Accelerator):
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
        max_upscaled_window=0,  # the hardware can upscale, but no stream of Vela's shows how
        max_scalar_bytes=4,
        max_pool_bytes=2,
        max_weight=255,
        max_weight_sum=127 * 65536,  # times an input of 255, this still fits 32 bits
        max_bias=2**47,
        multiplier_bits=streams.MULTIPLIER_BITS,
        input_lanes=8,
        output_lanes=8,
        max_chain_length=4,
        max_chain_inputs=3,
        int16_zero_points=False,
        sigmoid_reaches_zero=True,  # as it shares tanh's table, which an LSTM need then not reload
        operations=frozenset(Operation),
        keeps_tables=True,
        holds_resources=True,
    )

    def with_permits(self, permits: Permits) -> EthosU85:
        return self._replace(permits=permits)

    def dma_rate(self, source: Memory) -> float:
        return channels.dma_rate(source, None, self)

    def reads_bricks(self, kernel: Kernel) -> bool:
        return kernel.operation is not Operation.REDUCE_SUM

    def best_block_config(
        self,
        shape: KernelShape,
        ports: Ports,
        weight_format: Hashable = None,
        like: BlockConfig | None = None,
    ) -> tuple[BlockConfig, KernelCost]:
        if shape.operation is Operation.GATHER:
            return U85BlockConfig(shape.ofm, self.micro_block), gather_cost(shape, ports, self)
        work = work_of(shape, ports, self)
        if like and work.unit.has_weights:
            block, micro, encoded_format = own(like)
            return best_block_config(work, encoded_format, self, (block.depth, micro.depth))
        if not isinstance(weight_format, WeightFormat):
            weight_format = formats.default_format(shape, self)
        return best_block_config(work, weight_format, self)

    def kernel_cost(self, shape: KernelShape, config: BlockConfig, ports: Ports) -> KernelCost:
        if shape.operation is Operation.GATHER:
            return gather_cost(shape, ports, self)
        return kernel_cost(work_of(shape, ports, self), own(config), self)

    def estimate_weights(self, kernel: Kernel, home: Memory | None = None) -> WeightEstimate:
        return formats.estimate_weights(kernel, home, self) if kernel.weights else WeightEstimate()

    def scale_bytes(self, channels: int) -> int:
        return streams.scale_bytes(channels)

    def weights_key(self, kernel: Kernel, channels: range, config: BlockConfig) -> Hashable:
        block, micro, weight_format = own(config)
        order = streams.order_of(kernel, micro.depth, weight_format, self)
        depth, element_bytes = min(block.depth, len(channels)), kernel.ifm.dtype.size_bytes
        return kernel.weights, channels, depth, order, weight_format, element_bytes

    def encode_weights(
        self, kernel: Kernel, channels: range, config: BlockConfig
    ) -> EncodedWeights:
        return streams.encode_weights(kernel, channels, own(config), self)

    def table_data(self, kernel: Kernel) -> bytes | None:
        return table_of(kernel)

    def table_uses(self, kernels: Iterable[Kernel]) -> list[TableUse]:
        return assign_slots(map(table_of, kernels), volatile=False)

    def table_address(self, slot: int) -> int:
        return slot * TABLE_SLOT_BYTES

    def assemble(self, jobs: Sequence[Job]) -> CommandStream:
        return assemble(jobs, self)

    def read_stream(self, stream: bytes) -> CommandStream:
        return Stream([command for _, command in unpack(stream)], self)
