"""Runs Ethos-U55 and U65 command streams from their bytes, and checks them as hardware would.

It shares the command table, the payload and the weight codec with the code generator and nothing
else, so that one misreading of the hardware cannot hide in both.
"""

from npuc_ethosu.simulator.driver import execute, run_payload
from npuc_ethosu.simulator.faults import SimulationError

__all__ = ["SimulationError", "execute", "run_payload"]
