"""The hooks that a plugin may implement: the plugin manual.

A plugin is a module, named by an entry point in the group `npuc`, that sets `NPUC_API` to the
`npuc.backend.API_VERSION` it was written for and marks functions with `@hookimpl`. It has at most
one backend. The host calls the four compile stages on one backend at a time. No hook may edit the
graph: rewrites are passes. Plugins load on every start, so import heavy things inside the hooks.

A hook with no arguments registers things. It is called once, as the plugin loads, unless it says
otherwise. The host checks the type of each answer and that no other plugin has its name, and leaves
out a plugin that fails. In the compile stages, a failed check is a bug and ends the compile.
"""

# mypy: disable-error-code="empty-body"

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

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
        Importer,
        Invocation,
        Pass,
        Refusal,
        Request,
        Subcommand,
        TargetImporter,
    )
    from npuc.c import Code, Stepping
    from npuc.compilation import Region
    from npuc.ir import Function, Op

__all__ = ["hookimpl"]

hookspec = pluggy.HookspecMarker("npuc")
hookimpl = pluggy.HookimplMarker("npuc")


@hookspec(firstresult=True)
def npuc_annotate(function: Function, context: Context) -> Iterable[Claim | Refusal]:
    """Claim the operators of `function` that the backend can run, and say why not for the rest.

    Called at most once a compile for each function, after the passes. The host checks that every
    answer is about operators of `function`.
    """


@hookspec(firstresult=True)
def npuc_partition(ops: Sequence[Op], context: Context) -> Iterable[Claim | Refusal] | None:
    """Optionally split a proposed region into several claims, or refuse some of it.

    Called for each region that the host proposes, with its `ops` in the order in which they run.
    The host checks that the answers are about those, and that none is in two claims.
    """


@hookspec(firstresult=True)
def npuc_optimize(region: Function, request: Request, context: Context) -> Iterable[Candidate]:
    """Offer schedules of `region`, the one that best meets the request first.

    The host takes the next only if the plan does not fit, so a generator need not work out the rest
    in advance. The last should be the one that needs least memory. A region may be asked again with
    another `request`. The host checks that each buffer is in a memory that the backend reaches and
    is used within the schedule's steps, that each parameter and result lies whole in the arena, and
    that no result shares bytes with a preserved parameter.
    """


@hookspec(firstresult=True)
def npuc_codegen(
    region: Function,
    candidate: Candidate,
    offsets: Sequence[int],
    constants: ConstantPool,
    context: Context,
) -> Artifact:
    """Compile the chosen schedule, given the offset of each of its buffers in that one's memory.

    Called for each region once a plan is made, and again if that plan is dropped. `constants` is
    shared by the backend's regions. The host checks that the answer is an `Artifact`, and that the
    calling convention has an operand for the payload, constants and scratch that are used.
    """


@hookspec
def npuc_codegen_c(op: Op, region: Region | None, code: Code) -> None:
    """For `--emit c`, write the calls that run one of the backend's operators or compiled regions.

    `region` is None for an operator that stayed in place. Raise `npuc.c.NoKernelError` if there is
    no C for it. Control flow and resource variables are the host's, and never come here.
    """


@hookspec(firstresult=True)
def npuc_stepping(invocation: Invocation) -> Stepping:
    """Optionally take one execution of a compiled region apart, without running any of it.

    With it, the self-test of the C checks what a region leaves in memory and is measured against
    skipped operations, and the bring-up firmware stops inside a region. Without it, both see only
    a region's outputs. The backend's C must use `Code.launch`.
    """


@hookspec
def npuc_backend() -> Backend:
    """Describe the plugin's backend.

    The host checks that a target file can give its options, that the plugin has the compile stages
    that it needs, and that its calling convention names each operand at most once.
    """


@hookspec
def npuc_passes() -> Iterable[Pass]:
    """Name passes that a target's `pipeline`, or a backend's `rewrites`, may list."""


@hookspec
def npuc_targets() -> Iterable[Path]:
    """Give target files, each of which becomes a bundled target under its stem.

    The host checks that they exist, and reads one when it is used. They are listed in this order.
    """


@hookspec
def npuc_emitters() -> Iterable[Emitter]:
    """Name outputs that `--emit` may list."""


@hookspec
def npuc_executors() -> Mapping[str, Executor]:
    """Give host executors by operator kind, such as `CONV_2D` or `CUSTOM:my-npu`.

    Called whenever operators are about to be run. An outside plugin's executor replaces a bundled
    one. The host checks the number, types and sizes of an executor's results.
    """


@hookspec
def npuc_importers() -> Iterable[Importer]:
    """Name formats of model files, which every command and function that takes a model then reads.

    A file goes to the importer that recognizes its content, and its suffix decides between several.
    If none does, it goes by its suffix, unless it is plainly something else, such as an archive.
    The host checks the module as it checks a .tflite, limits included, and numbers its tensors and
    operators in order if the importer gave them no sources.
    """


@hookspec
def npuc_target_importers() -> Iterable[TargetImporter]:
    """Name other tools' settings files that `npuc targets` converts, each under a flag of its own.

    The host checks that the flags are long options that no one else has, and that what `convert`
    gives loads as a target.
    """


@hookspec
def npuc_commands() -> Iterable[Subcommand]:
    """Name commands to add to `npuc`. They end with its exit statuses, by raising its errors.

    `npuc plugins` lists them; `npuc --help` does not, as it loads no plugin. A command of the
    host's own wins over one of the same name.
    """


@hookspec(firstresult=True)
def npuc_hint(kind: Literal["option", "target"], word: str) -> str | None:
    """Explain a `word` that the user typed and npuc does not know, such as another tool's flag.

    Called before the host reports an unknown option or target name. The first line that a plugin
    gives replaces the host's message; the exit status stays 2.
    """
