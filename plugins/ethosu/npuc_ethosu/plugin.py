"""The Ethos-U backend's hooks. Each imports its work late, to keep start-up short."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from npuc.backend import (
    Artifact,
    Backend,
    Candidate,
    Claim,
    ConstantPool,
    Context,
    Executor,
    Inspection,
    Invocation,
    Refusal,
    Request,
)
from npuc.hookspecs import hookimpl
from npuc.ir import Function, Op
from npuc.target import Target
from npuc_ethosu.options import Options

if TYPE_CHECKING:
    from npuc.c import Code
    from npuc.compilation import Region

NPUC_API = 1
CUSTOM_CODE = "ethos-u"


@hookimpl
def npuc_backend() -> Backend:
    return Backend(
        name="ethosu",
        options=Options,
        custom_code=CUSTOM_CODE,
        reaches=lambda target: [memory for memory in target.layout if memory],
        inspect=_inspect,
    )


@hookimpl
def npuc_annotate(function: Function, context: Context) -> Iterable[Claim | Refusal]:
    from npuc_ethosu.support import annotate

    return annotate(function, context)


@hookimpl
def npuc_optimize(region: Function, request: Request, context: Context) -> Iterable[Candidate]:
    from npuc_ethosu.scheduler import candidates

    return candidates(region, request, context)


@hookimpl
def npuc_codegen(
    candidate: Candidate, offsets: Sequence[int], constants: ConstantPool, context: Context
) -> Artifact:
    from npuc_ethosu.codegen import generate

    return generate(candidate.schedule, offsets, constants, context)


@hookimpl
def npuc_codegen_c(region: Region, code: Code) -> None:
    from npuc_ethosu.c import call_driver

    call_driver(region, code)


@hookimpl
def npuc_executors() -> Mapping[str, Executor]:
    return {f"CUSTOM:{CUSTOM_CODE}": _simulate}


def _simulate(invocation: Invocation) -> None:
    from npuc_ethosu.simulator import execute

    execute(invocation)


def _inspect(op: Op, target: Target | None) -> Inspection:
    from npuc_ethosu.inspection import inspect

    return inspect(op, target)
