"""Where a compile put each operator, and the regions that it made. `npuc.compilation` has them."""

from collections.abc import Mapping
from typing import NamedTuple

from npuc.backend import Artifact, Refusal
from npuc.ir import Function, Op, Value


class Pack(NamedTuple):
    """One buffer that holds several tensors: a window of the arena, starting at `offset`.

    Each member is where the planner put it, so its offset here is from the start of the window.
    The gaps between members belong to other tensors, which is why packing costs no memory.
    """

    offset: int
    size_bytes: int
    members: tuple[tuple[Value, int], ...]


class Region(NamedTuple):
    """A compiled region.

    `call` is its custom operator. `inputs` and `outputs` are that operator's, less those of the
    backend's `CallingConvention`. `packs` is the one input buffer and the one output buffer, or
    None where the region is not packed. It runs during `steps` of the plan.

    Its first inputs are the weights in each memory of `weight_bytes`, which it shares with the
    backend's other regions.
    """

    name: str
    backend: str
    function: Function
    call: Op
    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...]
    packs: tuple[Pack, Pack] | None
    artifact: Artifact
    steps: tuple[int, int]
    weight_bytes: Mapping[str, int] = {}


class Placement(NamedTuple):
    """Where an operator runs, and why each backend before that one did not take it.

    `backend` is None if none took it: it is left for the interpreter. `region` is None on the CPU.
    """

    op: Op
    backend: str | None
    region: str | None
    pattern: str
    refusals: tuple[tuple[str, Refusal], ...]
