"""Runs Ethos-U command streams from their bytes, and checks them as hardware would.

It shares the command table, the payload and the weight codec with the code generator and nothing
else, so that one misreading of the hardware cannot hide in both. Each generation is a package of
its own, such as `u55`, behind the protocol in `machine`.
"""

from npuc_ethosu.simulator.driver import execute, run_payload
from npuc_ethosu.simulator.faults import SimulationError

__all__ = ["SimulationError", "execute", "run_payload"]
