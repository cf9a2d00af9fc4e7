"""The reference CPU backend's hooks. It takes every operator, and leaves each in place."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING

from npuc.backend import Backend, Claim, Executor
from npuc.hookspecs import hookimpl
from npuc.ir import Function, Op

if TYPE_CHECKING:
    from npuc.c import Code

NPUC_API = 1


@hookimpl
def npuc_backend() -> Backend:
    return Backend(name="reference_cpu")


@hookimpl
def npuc_targets() -> Iterable[Path]:
    return [Path(str(files("npuc_configs") / "reference-cpu.yaml"))]


@hookimpl
def npuc_annotate(function: Function) -> Iterable[Claim]:
    # Unknown custom operators too: the user's firmware may well have a kernel for them.
    return [Claim((op,)) for op in function.ops]


@hookimpl
def npuc_executors() -> Mapping[str, Executor]:
    from npuc_reference_cpu.kernels import FAMILY_OF, execute

    return dict.fromkeys(FAMILY_OF, execute)


@hookimpl
def npuc_codegen_c(op: Op, code: Code) -> None:
    from npuc_reference_cpu.c import write

    write(op, code)
