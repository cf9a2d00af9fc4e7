"""The hooks that a plugin may implement: the plugin manual.

A plugin is a module, named by an entry point in the group `npuc`, that sets `NPUC_API` to the
`npuc.backend.API_VERSION` it was written for and marks functions with `@hookimpl`. It has at most
one backend. The host calls the four compile stages on one backend at a time. No hook may edit the
graph: rewrites are passes. Plugins load on every start, so import heavy things inside the hooks.
"""

# mypy: disable-error-code="empty-body"

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from npuc.backend import (
        Artifact,
        Backend,
        Candidate,
        Claim,
        ConstantPool,
        Context,
        Emitter,
        Executor,
        Pass,
        Refusal,
        Request,
    )
    from npuc.c import Code
    from npuc.compilation import Region
    from npuc.ir import Function, Op

__all__ = ["hookimpl"]

hookspec = pluggy.HookspecMarker("npuc")
hookimpl = pluggy.HookimplMarker("npuc")


@hookspec(firstresult=True)
def npuc_annotate(function: Function, context: Context) -> Iterable[Claim | Refusal]:
    """Claim the operators of `function` that the backend can run, and say why not for the rest."""


@hookspec(firstresult=True)
def npuc_partition(ops: Sequence[Op], context: Context) -> Iterable[Claim | Refusal] | None:
    """Optionally split a proposed region into several claims, or refuse some of it."""


@hookspec(firstresult=True)
def npuc_optimize(region: Function, request: Request, context: Context) -> Iterable[Candidate]:
    """Offer schedules of `region`, the one that best meets the request first.

    The host takes the next only if the plan does not fit, so a generator need not work out the rest
    in advance. The last should be the one that needs least memory.
    """


@hookspec(firstresult=True)
def npuc_codegen(
    region: Function,
    candidate: Candidate,
    offsets: Sequence[int],
    constants: ConstantPool,
    context: Context,
) -> Artifact:
    """Compile the chosen schedule, given the offset of each of its buffers in that one's memory."""


@hookspec
def npuc_codegen_c(op: Op, region: Region | None, code: Code) -> None:
    """For `--emit c`, write the calls that run one of the backend's operators or compiled regions.

    `region` is None for an operator that stayed in place. Raise `npuc.c.NoKernelError` if there is
    no C for it. Control flow and resource variables are the host's, and never come here.
    """


@hookspec
def npuc_backend() -> Backend:
    """Describe the plugin's backend."""


@hookspec
def npuc_passes() -> Iterable[Pass]:
    """Name passes that a target's `pipeline`, or a backend's `rewrites`, may list."""


@hookspec
def npuc_targets() -> Iterable[Path]:
    """Give target files, each of which becomes a bundled target under its stem."""


@hookspec
def npuc_emitters() -> Iterable[Emitter]:
    """Name outputs that `--emit` may list."""


@hookspec
def npuc_executors() -> Mapping[str, Executor]:
    """Give host executors by operator kind, such as `CONV_2D` or `CUSTOM:ethos-u`."""
