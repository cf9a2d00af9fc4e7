"""The arena problem and its answer, with no graph in them. All ranges are half-open."""

from typing import NamedTuple

from npuc.ir import SourceOp, SourceTensor


class Span(NamedTuple):
    """Bytes `low` to `high` of a buffer are in use from step `start` to step `end`."""

    start: int
    end: int
    low: int
    high: int


class Owner(NamedTuple):
    """Whom a buffer serves. Only reports read it.

    `sources` are the operators that write it, or whose weights it holds. `tensor` is the user's
    tensor that it holds, if there is one. State lasts from one call of the model to the next.
    """

    sources: tuple[SourceOp, ...] = ()
    tensor: SourceTensor | None = None
    is_weights: bool = False
    is_state: bool = False


class Buffer(NamedTuple):
    """Something that needs an address.

    A buffer claims only its `spans`, so one that is freed row by row may overlap one that is filled
    row by row, if it is shifted far enough. A persistent buffer has a span over every step.

    `within` makes it a view: it sits at that offset in the buffer with that index, and may share
    bytes with that buffer and its other views. `hint` is an offset known to work well.
    """

    name: str
    size_bytes: int
    memory: str
    spans: tuple[Span, ...]
    alignment: int = 16
    within: tuple[int, int] | None = None
    hint: int | None = None
    owner: Owner | None = None


class Plan(NamedTuple):
    """An offset for each buffer, in its own memory, and the bytes that each memory needs."""

    offsets: tuple[int, ...]
    sizes: dict[str, int]


def whole(size_bytes: int, start: int, end: int) -> tuple[Span, ...]:
    """The spans of a buffer that is wholly in use between two steps."""
    return (Span(start, end, 0, size_bytes),)
