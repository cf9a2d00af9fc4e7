"""Compiles as Vela's flags ask, above all with Vela's meaning of the arena cache size."""

from __future__ import annotations

import argparse
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import npuc
from npuc.backend import Goal
from npuc.compilation import Compilation
from npuc.errors import InputError, JobError
from npuc.ir import Module
from npuc.target import Pin, Target
from npuc.target.importing import Setting
from npuc_ethosu.options import Options
from npuc_ethosu.vela.arguments import MOST_BLOCKDEP
from npuc_ethosu.vela.ini import Board


def arena_cache_size(options: argparse.Namespace, board: Board) -> int | None:
    """The flag's value, or else the memory mode's."""
    given: int | None = options.arena_cache_size
    return board.arena_cache_size if given is None else given


def compile_network(options: argparse.Namespace, board: Board) -> Compilation:
    """The arena cache size limits dedicated SRAM, but is only a target for an arena in SRAM."""
    limit = None if options.sram is None else Setting(options.sram, "size", "--sram").size_bytes()
    size = arena_cache_size(options, board)
    target = _steered(board.target(), options)
    model = options.network
    if options.ignore_ops:
        model = npuc.load(model)
        target = replace(target, placement=_pins(model, options.ignore_ops, target))
    run = partial(npuc.compile, model, target, conservative=options.conservative)
    goal: Goal = "size" if options.optimise == "Size" else "speed"
    if target.layout.cache or size is None:
        return run(optimize=goal, sram=_least(size, limit))

    found = None
    if goal == "speed":
        with suppress(JobError):
            found = _fastest_within(size, limit, target, run)
    found = found or run(optimize="size", sram=limit)
    if _arena_bytes(found) > size:
        warnings.warn(
            f"the smallest arena is {_arena_bytes(found)} bytes, above the arena cache size of "
            f"{size}. As in Vela, that is only a target here; --sram is a hard limit",
            stacklevel=1,
        )
    return found


def _fastest_within(
    size: int, limit: int | None, target: Target, run: Callable[..., Compilation]
) -> Compilation | None:
    if target.layout.constants != "sram":
        return run(sram=_least(size, limit))
    # npuc's limit covers the compiled file too, and Vela's size does not. The file's size is known
    # only afterwards, so each round allows for the file of the one before.
    found = run(sram=limit)
    for _ in range(3):
        if _arena_bytes(found) <= size:
            break
        found = run(sram=_least(size + len(found.tflite), limit))
    return found if _arena_bytes(found) <= size else None


def _arena_bytes(compilation: Compilation) -> int:
    """With any state that the interpreter keeps beside it."""
    layout = compilation.target.layout
    stored = len(compilation.tflite) if layout.constants == layout.arena else 0
    return compilation.sizes[layout.arena] - stored


def _least(*sizes: int | None) -> int | None:
    return min((size for size in sizes if size is not None), default=None)


def _steered(target: Target, options: argparse.Namespace) -> Target:
    npu, *others = target.backends
    assert isinstance(npu.options, Options)
    cascades_off = options.disable_cascading or "False" in (
        options.cascading,
        options.ifm_streaming,
    )
    steered = replace(
        npu.options,
        cascades=not cascades_off,
        prefetch=not options.disable_buffering,
        block_overlap=options.max_block_dependency == MOST_BLOCKDEP,
        allow=tuple(options.allow),
        chains=not options.disable_chaining,
        fast_decoder=not options.disable_fwd,
        # Raw output has no interpreter to keep the state.
        separate_state=False if options.output_format == "raw" else None,
    )
    backends = npu._replace(options=steered), *others
    return replace(target, backends=backends, tensor_alignment=options.cpu_tensor_alignment)


def _pins(model: Module, lists: Sequence[str], target: Target) -> tuple[Pin, ...]:
    """A script gives one list for many models, so a name need not match any operator."""

    def plain(name: str) -> str:
        return name.strip().upper().replace("_", "")

    names = ",".join(lists).split(",")
    if bad := [name for name in names if plain(name) and not plain(name).isalnum()]:
        raise InputError(f"--ignore-ops takes names such as SOFTMAX, not {bad[0][:60]!r}")
    kinds = dict.fromkeys(op.kind for function in model.functions for op in function.ops)
    wanted = set(map(plain, names))
    present = {"", *map(plain, kinds)}
    if absent := [name for name in names if plain(name) not in present]:
        warnings.warn(f"--ignore-ops: the model has no {', '.join(absent)}", stacklevel=1)
    cpu = target.backends[-1].name
    return tuple(
        Pin(kind, None, cpu, None, "--ignore-ops") for kind in kinds if plain(kind) in wanted
    )
