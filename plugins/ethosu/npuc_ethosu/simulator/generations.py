"""Finds the machine that a payload is for. No other module imports a generation."""

from __future__ import annotations

from collections.abc import Callable

from npuc_ethosu.arch.payload import Payload
from npuc_ethosu.simulator.machine import Machine
from npuc_ethosu.simulator.u55.machine import U55Machine
from npuc_ethosu.simulator.u85.machine import U85Machine

_MACHINES: dict[str, Callable[[str], Machine]] = {"u55": U55Machine, "u85": U85Machine}


def machine_for(payload: Payload) -> Machine:
    return _MACHINES[payload.generation](payload.accelerator)
