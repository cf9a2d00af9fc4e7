"""Finds the machine that a payload is for. No other module imports a generation."""

from __future__ import annotations

from npuc_ethosu.arch.payload import Payload
from npuc_ethosu.simulator.machine import Machine
from npuc_ethosu.simulator.u55.machine import U55Machine

_MACHINES = {"u55": U55Machine}


def machine_for(payload: Payload) -> Machine:
    return _MACHINES[payload.generation](payload.accelerator)
