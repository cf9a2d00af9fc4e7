"""The last word on a region's unconfirmed settings, from its finished commands."""

from __future__ import annotations

from collections.abc import Collection

from npuc.backend import Unconfirmed
from npuc.errors import JobError
from npuc.target import Target
from npuc_ethosu.arch.interface import Architecture, CommandStream, Estimate
from npuc_ethosu.arch.settings import Setting, settings_of


def restrained(
    stream: CommandStream, npu: Architecture, target: Target
) -> tuple[CommandStream, Estimate, set[Setting]]:
    """Drops each setting that only overlaps commands, unless it pays. Gives those that stay."""
    permits, estimate, used = npu.permits, None, set(stream.settings())
    for setting in settings_of(npu.name):
        if permits.trusts(setting) or setting not in used:
            continue
        plain = stream.without(setting)
        if not permits.allows(setting):
            if plain is None:
                raise JobError(
                    f"this model cannot be compiled without {setting.meaning}: "
                    f"if 'npuc probe' passes on your board, allow {setting.key} in the target"
                )
            stream, estimate = plain, None
        elif plain is not None:
            estimate, slower = estimate or stream.estimate(target), plain.estimate(target)
            if not permits.pays([setting], slower.cycles - estimate.cycles, slower.cycles):
                stream, estimate = plain, slower
        if stream is plain:
            used.remove(setting)
    return stream, estimate or stream.estimate(target), used


def unconfirmed(used: Collection[Setting], npu: Architecture) -> tuple[Unconfirmed, ...]:
    """For the report, in the table's order."""
    return tuple(
        Unconfirmed(setting.key, setting.meaning, npu.permits.trusts(setting))
        for setting in settings_of(npu.name)
        if setting in used
    )
