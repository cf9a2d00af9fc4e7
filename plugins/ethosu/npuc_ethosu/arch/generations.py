"""Finds the architecture of an accelerator. No other module imports a generation."""

from __future__ import annotations

from functools import cache

from npuc_ethosu.arch.interface import Architecture
from npuc_ethosu.arch.u55 import hardware as u55

ACCELERATORS = tuple(u55.CONFIGURATIONS)


def accelerator_name(name: str) -> str:
    """The entry of `ACCELERATORS` that `name` means, in any letter case."""
    wanted = name.strip().lower()
    if wanted in ACCELERATORS:
        return wanted
    known = ", ".join(ACCELERATORS)
    if wanted.startswith("ethos-u85"):
        raise ValueError(f"{name} is not supported: Ethos-U85 has another command set than {known}")
    from difflib import get_close_matches

    (nearest,) = get_close_matches(wanted, ACCELERATORS, 1, 0.0)
    raise ValueError(f"unknown accelerator '{name}'; the nearest is '{nearest}' (of {known})")


@cache
def architecture(name: str) -> Architecture:
    """A generation's code is loaded only now, to keep start-up short."""
    from npuc_ethosu.arch.u55.architecture import EthosU55

    return EthosU55(*u55.CONFIGURATIONS[accelerator_name(name)])
