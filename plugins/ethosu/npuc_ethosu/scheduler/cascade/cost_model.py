"""All that the search asks about an NPU. It is private to this plugin, and may change."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, TypeVar

from npuc.ir import Array
from npuc_ethosu.scheduler.cascade.allocation import Allocation
from npuc_ethosu.scheduler.cascade.partition import Segment
from npuc_ethosu.scheduler.problem import Problem
from npuc_ethosu.scheduler.storage import Storage


class WeightCost(NamedTuple):
    """A stage's weights, which are read in place unless they are prefetched to the fast memory.

    That takes `load_cycles`. A stage in stripes then holds all `size_bytes`, while a whole stage
    needs only `buffer_bytes` at a time.
    """

    size_bytes: int = 0
    can_prefetch: bool = False
    load_cycles: float = 0.0
    buffer_bytes: int = 0


class CostModel(Protocol):
    """Cycles at three scales: of one stage, of a partition, and of a partition with addresses.

    Each is more exact than the one before, and slower, so it is asked about fewer choices. An
    answer depends on the arguments alone.
    """

    @property
    def problem(self) -> Problem:
        """The stages and tensors that are meant by the numbers below."""

    @property
    def weights(self) -> Sequence[WeightCost]:
        """By stage."""

    @property
    def command_bytes(self) -> int:
        """The flash that one further stripe takes."""

    @property
    def fetch_cycles(self) -> float:
        """The time to read one command."""

    def resident_bytes(self, extra_stripes: int) -> int:
        """What the commands and weights take of the fast memory, if that is where they live."""

    def whole_cycles(self, stage: int, storages: Sequence[Storage], prefetched: bool) -> float:
        """A stage in one command, without the time to prefetch its weights."""

    def striped_cycles(self, stage: int, height: int, prefetched: bool) -> float:
        """All of a stage in stripes of `height` rows, with the problem's own storages."""

    def estimate(
        self,
        partitions: Sequence[Sequence[Segment]],
        storages: Sequence[Storage],
        capacities: Array,
    ) -> Array:
        """All stages, where weights may use whatever the feature maps leave of a capacity.

        `capacities` and the answer have a row for each partition.
        """

    def simulate(self, allocation: Allocation, capacity: int) -> float:
        """As `estimate`, but command by command, and weights must fit between real addresses."""


Model = TypeVar("Model", bound=CostModel)
