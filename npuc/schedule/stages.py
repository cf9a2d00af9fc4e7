"""Stages: loops that read and write rows of tensors. Stages and tensors are known by number."""

from collections.abc import Sequence
from typing import NamedTuple


class Access(NamedTuple):
    """The rows of a tensor that each iteration touches.

    Iteration i covers `extent` positions from i * stride + offset. Position p is in row
    p // divisor, and rows outside `low` to `high` are padding. A stride of 0 makes every iteration
    touch the same rows.
    """

    tensor: int
    low: int
    high: int
    stride: int = 1
    extent: int = 1
    offset: int = 0
    divisor: int = 1

    def rows(self, first: int, last: int) -> tuple[int, int]:
        """The rows that iterations `first` to `last` touch. Both ranges are half-open."""
        _, low, high, stride, extent, offset, divisor = self
        start = (first * stride + offset) // divisor
        end = ((last - 1) * stride + offset + extent - 1) // divisor + 1
        return (start if start > low else low), (end if end < high else high)


class Stage(NamedTuple):
    """A loop of `iterations`, its iteration domain, which may be cut at multiples of `granule`.

    `after` holds extra dependency links: stages that must finish first, though no data says so.
    """

    name: str
    iterations: int
    reads: tuple[Access, ...]
    write: Access
    granule: int = 1
    after: tuple[int, ...] = ()

    @property
    def divisible(self) -> bool:
        return self.granule < self.iterations


def dependencies(stages: Sequence[Stage]) -> list[list[int]]:
    """For each stage, the stages that it directly depends on.

    `stages` is in an order that works. Reads and writes of each tensor keep that order, except that
    reads may pass each other.
    """
    writer: dict[int, int] = {}
    readers: dict[int, list[int]] = {}
    found = []
    for index, stage in enumerate(stages):
        written = stage.write.tensor
        touched = [access.tensor for access in stage.reads] + [written]
        before = [writer[tensor] for tensor in touched if tensor in writer]
        found.append(sorted({*before, *readers.pop(written, ()), *stage.after}))
        writer[written] = index
        for access in stage.reads:
            if access.tensor != written:
                readers.setdefault(access.tensor, []).append(index)
    return found


def dependants(before: Sequence[Sequence[int]]) -> list[list[int]]:
    """`dependencies`, the other way round."""
    after: list[list[int]] = [[] for _ in before]
    for index, earlier in enumerate(before):
        for other in earlier:
            after[other].append(index)
    return after


def feeds_in_stripes(producer: Stage, consumer: Stage) -> bool:
    """Whether the domains are compatible: part of the consumer needs only part of the producer."""
    tensor = producer.write.tensor
    shared = [access for access in (*consumer.reads, consumer.write) if access.tensor == tensor]
    rewrites_input = any(access.tensor == consumer.write.tensor for access in producer.reads)
    return (
        producer.divisible
        and consumer.divisible
        and not rewrites_input
        and bool(shared)
        and all(access.stride > 0 for access in (producer.write, *shared))
    )
