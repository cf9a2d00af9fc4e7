"""What lowering, the transforms, the scheduler and the code generator may ask of a generation."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

if TYPE_CHECKING:
    from npuc.target import Memory, Target
    from npuc_ethosu.arch.jobs import Job
    from npuc_ethosu.arch.settings import Permits, Setting
    from npuc_ethosu.arch.units import Extents
    from npuc_ethosu.ir.program import Kernel, Operation, Size
    from npuc_ethosu.ir.shape import KernelShape, Ports


class Limits(NamedTuple):
    """What one hardware operation can do. Lowering splits or refuses anything larger."""

    max_extent: int  # of a feature map, along each axis
    max_stride: int
    max_dilation: int
    max_pad: int
    max_window_height: int  # of a convolution, after dilation
    max_window_area: int
    max_pool_height: int
    max_pool_area: int
    max_padded_average: int  # the height and width up to which the hardware divides by itself
    max_upscaled_window: int  # the height and width of a window over an upscaled input
    max_scalar_bytes: int  # of a second operand that is held in a register
    max_pool_bytes: int  # of the elements that a pool takes
    max_weight: int  # as a magnitude, with the zero point subtracted
    max_weight_sum: int  # of the magnitudes of one output channel, lest the accumulator overflow
    max_bias: int  # a magnitude must be below this
    multiplier_bits: int  # of an output scale
    input_lanes: int  # the input channels that the MAC unit takes at a time
    output_lanes: int  # the channels that the output unit takes at a time
    max_chain_length: int = 1  # the kernels that can run as one, handing their results on
    max_chain_inputs: int = 2  # that they take from memory, in all
    int16_zero_points: bool = True  # if not, an int16 input has none and an output that of int8
    operations: frozenset[Operation] = frozenset()  # beyond those that every generation has
    keeps_tables: bool = False  # in a memory of their own, which no operation overwrites
    holds_resources: bool = False  # in variable tensors: its firmware is used to that from Vela
    sigmoid_reaches_zero: bool = False  # where TFLite's int16 one stops at 1


class BlockConfig(Hashable, Protocol):
    """How the hardware walks an operation: its output block, and a generation's other choices.

    The scheduler only keeps one, compares it and hands it back.
    """

    @property
    def block(self) -> Size: ...


class KernelCost(NamedTuple):
    """`cycles` is what the command adds to a typical stream: the figure to minimise.

    `steady_cycles` is the longer of `compute_cycles` and any memory's `busy_cycles`, and `bound`
    names that one: "MACs", "output" or a memory. A "decoder" or a channel to a memory may make it
    longer still. `fill_cycles` pass before the steady state and `drain_cycles` after it, as far as
    the neighbouring commands do not hide them.
    """

    cycles: int
    compute_cycles: float
    busy_cycles: dict[str, float]
    bound: str
    steady_cycles: float
    fill_cycles: float
    drain_cycles: float
    blocks: int


class WeightEstimate(NamedTuple):
    """About the encoded size of a kernel's weights, without their scales.

    `format` is what the generation has settled from the whole kernel, such as the traversal. It is
    for `best_block_config`, which sees only a shape.
    """

    size_bytes: int = 0
    format: Hashable = None


class EncodedWeights(NamedTuple):
    """`weights` and `scales` give an offset in `data` and a length for each of their streams.

    The scales come first.
    """

    data: bytes
    weights: tuple[tuple[int, int], ...]
    scales: tuple[tuple[int, int], ...]

    @property
    def scale_bytes(self) -> int:
        return sum(size_bytes for _, size_bytes in self.scales)


class TableUse(NamedTuple):
    """Unless `idle_from` is None the table must be loaded first, but not before that operation."""

    table: bytes | None = None
    slot: int = 0
    idle_from: int | None = None


class Estimate(NamedTuple):
    """The cycles of a stream, then the share and the bound of each kernel operation and DMA.

    A cycle is the share of the kernel operation that runs in it or, if none does, of the DMA.
    `job_words` are the command words that set each job up and start it. `job_loads` are the cycles
    for which each job keeps the MAC and output units busy, and each memory.
    """

    cycles: int
    job_cycles: list[int]
    job_bounds: list[str]
    job_words: list[int]
    job_loads: list[tuple[float, dict[str, float]]]


class CommandStream(Protocol):
    """The commands of one region."""

    def payload(self) -> bytes:
        """What the driver is given."""

    def estimate(self, target: Target) -> Estimate:
        """With the memories of `target`, and an entry for each job."""

    def settings(self) -> Collection[Setting]:
        """The unconfirmed settings that the commands have."""

    def without(self, setting: Setting) -> CommandStream | None:
        """The same work with more waiting, if that is all it takes to do without the setting."""


class Architecture(Hashable, Protocol):
    """One accelerator. No method changes anything, so answers may be cached."""

    @property
    def name(self) -> str:
        """Such as "ethos-u55-128"."""

    @property
    def limits(self) -> Limits: ...

    @property
    def micro_block(self) -> Extents:
        """The output elements that a convolution computes at a time."""

    @property
    def dmas_in_flight(self) -> int: ...

    @property
    def permits(self) -> Permits:
        """Which unconfirmed settings may be used. All may, until `with_permits` says otherwise."""

    def with_permits(self, permits: Permits) -> Architecture: ...

    def dma_rate(self, source: Memory) -> float:
        """The bytes a cycle at which weights can be loaded from that memory."""

    def reads_bricks(self, kernel: Kernel) -> bool:
        """Whether the kernel's first input may have the NHCWB16 layout."""

    def best_block_config(
        self,
        shape: KernelShape,
        ports: Ports,
        weight_format: Hashable = None,
        like: BlockConfig | None = None,
    ) -> tuple[BlockConfig, KernelCost]:
        """The legal configuration with the fewest estimated cycles, and its cost.

        `weight_format` is that of `estimate_weights`; without it the shape alone decides. The
        answer can read any weights that were encoded for `like`.
        """

    def kernel_cost(self, shape: KernelShape, config: BlockConfig, ports: Ports) -> KernelCost: ...

    def estimate_weights(self, kernel: Kernel, home: Memory | None = None) -> WeightEstimate:
        """Much quicker than encoding them. The size is 0 for a kernel without weights.

        A larger but quicker format is considered only given their `home`, where constants are.
        """

    def scale_bytes(self, channels: int) -> int:
        """The size of the scales and biases of that many output channels.

        It is exact, but for any padding to a micro-block that is deeper than a brick.
        """

    def weights_key(self, kernel: Kernel, channels: range, config: BlockConfig) -> Hashable:
        """All that `encode_weights` depends on: equal keys give equal bytes."""

    def encode_weights(
        self, kernel: Kernel, channels: range, config: BlockConfig
    ) -> EncodedWeights:
        """The weights, scales and biases of some output channels, as the NPU reads them."""

    def table_data(self, kernel: Kernel) -> bytes | None:
        """The lookup table that must be loaded before the kernel runs, if any."""

    def table_uses(self, kernels: Iterable[Kernel]) -> list[TableUse]:
        """For kernels in the order that they run: each one's table, its slot, and any load."""

    def table_address(self, slot: int) -> int:
        """Where a DMA must put the table of `slot`."""

    def assemble(self, jobs: Sequence[Job]) -> CommandStream:
        """Commands, waits included, whose effect is that of running `jobs` one after another."""

    def read_stream(self, stream: bytes) -> CommandStream:
        """The commands of a payload, whichever compiler wrote it. May raise StreamError."""
