"""The hooks. npuc imports this module on every start, so each hook imports its work late."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from npuc.backend import (
    Artifact,
    Backend,
    Candidate,
    Claim,
    ConstantPool,
    Context,
    Executor,
    Pass,
    Refusal,
    Request,
)
from npuc.c import Code
from npuc.hookspecs import hookimpl
from npuc.ir import Function, Op
from npuc_matrix import rewrites

NPUC_API = 1


@dataclass(frozen=True)
class Options:
    """What a target file may say to this backend. The host itself obeys `pack_io`."""

    macs: int = 64
    pack_io: bool = False

    def __post_init__(self) -> None:
        if self.macs < 1:
            raise ValueError(f"macs must be at least 1, not {self.macs}")


@hookimpl
def npuc_backend() -> Backend:
    return Backend(
        name="matrix",
        options=Options,
        custom_code="matrix-engine",
        rewrites=("matrix-skip-flatten",),
        region_passes=(rewrites.fuse_relu,),
        reaches=lambda target: ["local"],
        copies=True,
    )


@hookimpl
def npuc_passes() -> Iterable[Pass]:
    return [Pass("matrix-skip-flatten", rewrites.skip_flatten)]


@hookimpl
def npuc_targets() -> Iterable[Path]:
    return [Path(__file__).with_name("matrix-demo.yaml")]


@hookimpl
def npuc_annotate(function: Function) -> Iterable[Claim | Refusal]:
    from npuc_matrix.support import annotate

    return annotate(function)


@hookimpl
def npuc_optimize(region: Function, request: Request, context: Context) -> Iterable[Candidate]:
    from npuc_matrix.compiler import schedule

    return [schedule(region, request, context)]


@hookimpl
def npuc_codegen(
    region: Function,
    candidate: Candidate,
    offsets: Sequence[int],
    constants: ConstantPool,
    context: Context,
) -> Artifact:
    from npuc_matrix.compiler import generate

    return generate(region, candidate, offsets, constants, context)


@hookimpl
def npuc_codegen_c(op: Op, code: Code) -> None:
    program, constants = (code.shared(np.asarray(value.data)) for value in op.operands[:2])
    program_bytes = op.input(0).type.size_bytes
    code.include(Path(__file__).with_name("matrix_driver.h"))
    code.call("matrix_run", program, program_bytes, constants, "arena", failure="ACCELERATOR")


@hookimpl
def npuc_executors() -> Mapping[str, Executor]:
    from npuc_matrix.engine import execute

    return {"CUSTOM:matrix-engine": execute}
