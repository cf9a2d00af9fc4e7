"""Puts npuc in Vela's place in an ExecuTorch export: see docs/tosa.md."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from types import SimpleNamespace
from typing import Literal

from npuc.errors import InputError

__all__ = ["use_npuc"]

_CALLER = "executorch.backends.arm.arm_vela"


def use_npuc(
    sram: int | str | None = None,
    *,
    optimize: Literal["speed", "size"] = "speed",
    conservative: bool = False,
) -> None:
    """From now on, this process's exports for an Ethos-U compile with npuc.

    `sram` is a hard limit for each delegated graph, in bytes or as "96KiB". An export that cannot
    keep to it raises `npuc.errors.JobError`, which says how much is needed. A later call replaces
    this one. The accelerator and its memories are still those of the `EthosUCompileSpec`.
    """
    from npuc_ethosu.vela.command import run

    if optimize not in ("speed", "size"):
        raise InputError(f"optimize is {optimize!r}, but must be 'speed' or 'size'")
    flags = [f"--sram={sram}"] * (sram is not None) + ["--conservative"] * conservative
    flags += ["--optimise=Size"] * (optimize == "size")
    try:
        caller = import_module(_CALLER)
    except ImportError as error:
        raise InputError(f"use_npuc needs ExecuTorch with its Arm backend: {error}") from error
    if not hasattr(caller, "has_vela"):
        raise InputError(f"this ExecuTorch's {_CALLER} does not call Vela as version 1.4 does")

    def main(arguments: Sequence[str]) -> None:
        """ExecuTorch ignores an exit status, so a failure has to be an exception."""
        run([*arguments, *flags])

    # ExecuTorch has no hook. Vela's own module is left as it is.
    vars(caller).update(vela=SimpleNamespace(main=main), has_vela=True)
