"""The Ethos-U backend's hooks. Each imports its work late, to keep start-up short."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING

from npuc.backend import (
    Artifact,
    Backend,
    CallingConvention,
    Candidate,
    Claim,
    ConstantPool,
    Context,
    Executor,
    Inspection,
    Invocation,
    Refusal,
    Request,
    Subcommand,
    TargetImporter,
)
from npuc.hookspecs import hookimpl
from npuc.ir import Function, Op, tosa
from npuc.target import Target
from npuc_ethosu.options import Options
from npuc_ethosu.vela.flags import INI_IMPORTER, option_hint

if TYPE_CHECKING:
    import click

    from npuc.c import Code, Stepping
    from npuc.compilation import Region

NPUC_API = 1
CUSTOM_CODE = "ethos-u"

# As TFLite Micro's kernel and Arm's driver expect, and as Vela writes.
_CONVENTION = CallingConvention(
    operands=("payload", "constants", "arena", "cache"),
    tflm_method="AddEthosU",
    tflm_kernel_bytes=16,
    c_prefixes=("ethosu",),
    state_inputs=5,  # the driver's base addresses 3 to 7
)
# Lookup tables are exact because the host's executors for these operators fill them.
_TABULATED = """ABS ADD CAST CEIL COS DEQUANTIZE DIV ELU EXP FLOOR GELU HARD_SWISH LEAKY_RELU LOG
    LOGISTIC MAXIMUM MINIMUM MUL NEG PRELU QUANTIZE ROUND RSQRT SIGN SIN SQRT SQUARE
    SQUARED_DIFFERENCE SUB TANH EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL LOGICAL_AND
    LOGICAL_NOT LOGICAL_OR SELECT SELECT_V2"""


@hookimpl
def npuc_backend() -> Backend:
    return Backend(
        name="ethosu",
        options=Options,
        custom_code=CUSTOM_CODE,
        reaches=lambda target: [memory for memory in target.layout if memory],
        inspect=_inspect,
        convention=_CONVENTION,
        evaluates=(*_TABULATED.split(), *map(tosa.kind, tosa.ELEMENTWISE)),
        driver_settings=_port_settings,
        streams=True,
        places_weights=True,
    )


@hookimpl
def npuc_targets() -> Iterable[Path]:
    """By generation, then by the number of MACs."""
    paths = [Path(str(f)) for f in files("npuc_configs").iterdir() if f.name.startswith("ethos-")]
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(8), path.stem))


@hookimpl
def npuc_target_importers() -> Iterable[TargetImporter]:
    return [INI_IMPORTER]


@hookimpl
def npuc_commands() -> Iterable[Subcommand]:
    return [Subcommand("probe", _probe)]


@hookimpl
def npuc_hint(kind: str, word: str) -> str | None:
    return option_hint(word) if kind == "option" else None


@hookimpl
def npuc_annotate(function: Function, context: Context) -> Iterable[Claim | Refusal]:
    from npuc_ethosu.support import annotate

    return annotate(function, context)


@hookimpl
def npuc_partition(ops: Sequence[Op], context: Context) -> Iterable[Claim | Refusal]:
    from npuc_ethosu.support.regions import review

    return review(ops, context, _CONVENTION.state_inputs)


@hookimpl
def npuc_optimize(region: Function, request: Request, context: Context) -> Iterable[Candidate]:
    from npuc_ethosu.codegen import stream_cycles
    from npuc_ethosu.scheduler import candidates

    return candidates(region, request, context, lambda each: stream_cycles(each, context))


@hookimpl
def npuc_codegen(
    candidate: Candidate, offsets: Sequence[int], constants: ConstantPool, context: Context
) -> Artifact:
    from npuc_ethosu.codegen import generate

    return generate(candidate.schedule, offsets, constants, context, candidate.state)


@hookimpl
def npuc_codegen_c(region: Region, code: Code) -> None:
    from npuc_ethosu.c import call_driver

    call_driver(region, code)


@hookimpl
def npuc_stepping(invocation: Invocation) -> Stepping:
    from npuc_ethosu.simulator.stepping import stepping

    return stepping(invocation)


@hookimpl
def npuc_executors() -> Mapping[str, Executor]:
    return {f"CUSTOM:{CUSTOM_CODE}": _simulate}


def _probe() -> click.Command:
    from npuc_ethosu.probe.command import probe

    return probe


def _simulate(invocation: Invocation) -> None:
    from npuc_ethosu.simulator import execute

    execute(invocation)


def _port_settings(target: Target) -> Mapping[str, int]:
    from npuc_ethosu.c import port_settings

    return port_settings(target)


def _inspect(op: Op, target: Target | None) -> Inspection:
    from npuc_ethosu.inspection import inspect

    return inspect(op, target)
