"""Finds the architecture of an accelerator. No other module imports a generation."""

from __future__ import annotations

from functools import cache

from npuc_ethosu.arch.interface import Architecture
from npuc_ethosu.arch.u55 import hardware as u55
from npuc_ethosu.arch.u85 import hardware as u85

ACCELERATORS = (*u55.CONFIGURATIONS, *u85.CONFIGURATIONS)


def accelerator_name(name: str) -> str:
    """The entry of `ACCELERATORS` that `name` means, in any letter case."""
    wanted = name.strip().lower()
    if wanted in ACCELERATORS:
        return wanted
    known = ", ".join(ACCELERATORS)
    from difflib import get_close_matches

    (nearest,) = get_close_matches(wanted, ACCELERATORS, 1, 0.0)
    raise ValueError(f"unknown accelerator '{name}'; the nearest is '{nearest}' (of {known})")


@cache
def architecture(name: str) -> Architecture:
    """A generation's code is loaded only now, to keep start-up short."""
    name = accelerator_name(name)
    if name in u85.CONFIGURATIONS:
        from npuc_ethosu.arch.u85.architecture import EthosU85

        return EthosU85(*u85.CONFIGURATIONS[name])
    from npuc_ethosu.arch.u55.architecture import EthosU55

    return EthosU55(*u55.CONFIGURATIONS[name])
